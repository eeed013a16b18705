import type { Token } from "./scores";

// A token under each of these chances is one shade darker.
const SHADES = [0.7, 0.35, 0.12, 0.03];

export function tintOf({ p }: Pick<Token, "p">): string {
  return `tint-${SHADES.filter((bar) => p < bar).length}`;
}

/** Whether a ban took text back here, or ruled out the model's first choice. */
export function wasSteered(token: Token): boolean {
  return Boolean(token.detours?.length) || token.top[0]?.removed_by === "ban";
}

export function percent(chance: number): string {
  if (chance < 0.001) return "<0.1%";
  return `${(chance * 100).toFixed(chance < 0.0995 ? 1 : 0)}%`;
}
