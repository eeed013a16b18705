import type { Stats } from "../api/types";
import { count } from "../util/words";

export function statistics(stats: Stats): string {
  const number = (amount: number) => amount.toLocaleString("en", { maximumFractionDigits: 1 });
  const rewinds = Object.values(stats.rewinds ?? {}).reduce((sum, each) => sum + each, 0);
  return [
    count(stats.generated_tokens, "token"),
    stats.tokens_per_second > 0 && `${number(stats.tokens_per_second)} tokens/s`,
    `${number(stats.reused_tokens)} of ${count(stats.prompt_tokens, "prompt token")} reused`,
    stats.drafted_tokens > 0 &&
      `${number(stats.accepted_drafts)} of ${count(stats.drafted_tokens, "drafted token")} accepted`,
    rewinds > 0 && `${count(rewinds, "ban")} applied`,
  ]
    .filter((part) => part !== false)
    .join("\u00a0· ");
}
