import { useRef, useState } from "preact/hooks";
import { Button } from "../controls/Button";
import type { Story } from "../state/story";
import type { TreeNode } from "../state/tree";
import { scoresOf, type Token } from "./scores";
import { TintLegend } from "./TintLegend";
import { TokenCard } from "./TokenCard";
import { tintOf, wasSteered } from "./tint";

/** A chat's reply as the tokens that the model chose. Picking another regrows the reply as a new swipe. */
export function TokenView({ story, node }: { story: Story; node: TreeNode }) {
  const scores = scoresOf(story);
  scores.version.value;
  const tokens = scores.of(node);
  const { text, scored, status } = node.data.value;
  const box = useRef<HTMLDivElement>(null);
  const [current, setCurrent] = useState(0);
  const [open, setOpen] = useState<{ token: Token; anchor: DOMRect; byKey: boolean } | null>(null);
  const elementOf = (place: number) => box.current?.querySelectorAll<HTMLElement>(".token")[place];

  function show(place: number, byKey: boolean) {
    const [token, anchor] = [tokens[place], elementOf(place)?.getBoundingClientRect()];
    setCurrent(place);
    if (token && anchor && getSelection()?.isCollapsed !== false) setOpen({ token, anchor, byKey });
  }

  function onKey(event: KeyboardEvent) {
    const next = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: tokens.length - 1 }[event.key];
    if (event.key === "Enter" || event.key === " ") show(current, true);
    else if (next === undefined) return;
    else elementOf(next)?.focus();
    event.preventDefault();
    event.stopPropagation();
  }

  function close() {
    if (open?.byKey) elementOf(current)?.focus();
    setOpen(null);
  }

  function regrow({ start }: Token, picked: string) {
    close();
    story.generate({ parent: node.parent, text: text.slice(0, start) + picked, scores_from: node.id });
  }

  return (
    <div class="token-view">
      <div ref={box} class="token-text-flow" dir="auto" data-bannable>
        {tokens.flatMap((token, place) => [
          text.slice(tokens[place - 1]?.end ?? 0, token.start),
          // biome-ignore lint/a11y/useSemanticElements: a button cannot wrap or be selected as running text does
          <span
            key={token.start}
            role="button"
            aria-label={text.slice(token.start, token.end).trim() ? undefined : "Space"}
            aria-haspopup="dialog"
            tabIndex={place === Math.min(current, tokens.length - 1) ? 0 : -1}
            class={`token ${tintOf(token)} ${wasSteered(token) ? "steered" : ""} ${open?.token === token ? "chosen" : ""}`}
            onFocus={() => setCurrent(place)}
            onClick={() => show(place, false)}
            onKeyDown={onKey}
          >
            {text.slice(token.start, token.end)}
          </span>,
        ])}
        {text.slice(tokens.at(-1)?.end ?? 0)}
      </div>
      {scored || tokens.length > 0 ? <TintLegend /> : status !== "writing" && <NoScores story={story} />}
      {open && (
        <TokenCard
          token={open.token}
          text={text.slice(open.token.start, open.token.end)}
          anchor={open.anchor}
          takesFocus={open.byKey}
          onPick={(picked) => regrow(open.token, picked)}
          onClose={close}
        />
      )}
    </div>
  );
}

function NoScores({ story }: { story: Story }) {
  const isOn = story.get("scores");
  return (
    <div class="row">
      <p class="help">This reply has no token probabilities. {isOn && "New replies will have them."}</p>
      {!isOn && <Button onClick={() => story.set({ scores: true })}>Keep them from now on</Button>}
    </div>
  );
}
