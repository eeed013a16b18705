import { createPortal } from "preact";
import { useEffect, useLayoutEffect } from "preact/hooks";
import { Icon } from "../controls/Icon";
import type { Token } from "./scores";
import { percent } from "./tint";
import { type Anchor, useFloating } from "./use-floating";
import "./tokens.css";

type Choice = Token["top"][number];

const REMOVERS: Record<string, string> = {
  suppressed: "the model's file",
  ban: "a ban",
  end_held: "the length rules",
  logit_bias: "logit bias",
  grammar: "the grammar",
  top_k: "Top-k",
  top_a: "Top-a",
  top_p: "Top-p",
  min_p: "Min-p",
  tfs: "tail-free",
  typical: "typical",
  nsigma: "top n-sigma",
  infill: "the infill sampler",
  xtc: "XTC",
  mirostat: "Mirostat",
};

interface Props {
  token: Token;
  /** The token's own text. */
  text: string;
  anchor: Anchor;
  takesFocus: boolean;
  onPick: (text: string) => void;
  onClose: () => void;
}

/** What else the model might have written at one token, and what became of each choice. */
export function TokenCard({ token, text, anchor, takesFocus, onPick, onClose }: Props) {
  const ref = useFloating(anchor);
  const isListed = token.top.some((choice) => choice.text === text);
  const choices = isListed ? token.top : [...token.top, { text, p: token.p, final_p: token.final_p }];

  useLayoutEffect(() => {
    if (takesFocus) ref.current?.querySelector<HTMLElement>("[aria-current=true]")?.focus();
  }, [token, takesFocus]);

  useEffect(() => {
    const stop = new AbortController();
    const options = { capture: true, signal: stop.signal };
    const leave = ({ target }: Event) => (target instanceof Node && ref.current?.contains(target)) || onClose();
    for (const type of ["pointerdown", "wheel"]) addEventListener(type, leave, options);
    addEventListener("keydown", (event) => onKey(event, ref.current, onClose), options);
    return () => stop.abort();
  }, [onClose]);

  // A message confines what is fixed inside it.
  return createPortal(
    <div ref={ref} class="token-card" role="dialog" aria-label="Other tokens">
      {token.detours?.map(({ ban, discarded }, place) => (
        <p key={place} class="token-detour">
          <Icon name="ban" />
          <span>
            Took back <del>{discarded.trim()}</del> because “{ban}” is banned.
          </span>
        </p>
      ))}
      {choices.map((choice, place) => (
        <button
          key={place}
          type="button"
          aria-current={choice.text === text}
          onClick={() => onPick(choice.text)}
          disabled={choice.end}
        >
          <span class="token-bar" style={{ width: `${choice.p * 100}%` }} />
          <span class={choice.removed_by ? "token-text removed" : "token-text"}>{spelled(choice)}</span>
          <small>{fateOf(choice)}</small>
          <span class="token-chance">{percent(choice.p)}</span>
        </button>
      ))}
      <p class="help">Pick one to write on from it, as a new branch.</p>
    </div>,
    document.body,
  );
}

function spelled({ text, end }: Choice): string {
  if (end) return "(the end)";
  const shown = text.replaceAll("\n", "↵").replaceAll("\t", "⇥");
  return shown.trim() ? shown : shown.replaceAll(" ", "␣");
}

function fateOf({ removed_by: remover, final_p: chance }: Choice): string {
  if (remover) return `removed by ${REMOVERS[remover] ?? remover}`;
  return chance === undefined ? "" : `${percent(chance)} after samplers`;
}

function onKey(event: KeyboardEvent, card: HTMLElement | null, close: () => void) {
  const buttons = [...(card?.querySelectorAll<HTMLElement>("button:enabled") ?? [])];
  const place = buttons.indexOf(document.activeElement as HTMLElement);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") close();
  else if (place >= 0 && step) buttons.at((place + step) % buttons.length)?.focus();
  else {
    if (place < 0) close();
    return;
  }
  event.preventDefault();
  event.stopPropagation();
}
