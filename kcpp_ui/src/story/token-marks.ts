// Tints the tokens that are in sight, and underlines those where a ban stepped in.
import { type Extension, type Range, StateEffect } from "@codemirror/state";
import { Decoration, type DecorationSet, type EditorView, ViewPlugin, type ViewUpdate } from "@codemirror/view";
import { effect, type ReadonlySignal, untracked } from "@preact/signals";
import type { TreeNode } from "../state/tree";
import { scoresOf, type Token } from "../tokens/scores";
import { tintOf, wasSteered } from "../tokens/tint";
import type { Desk } from "./desk";

export interface PlacedToken {
  node: TreeNode;
  token: Token;
  from: number;
  to: number;
}

export interface TokenDisplay {
  isTinted: ReadonlySignal<boolean>;
  chosen: ReadonlySignal<PlacedToken | null>;
}

/** The tokens that stand unchanged in a range of the text; or only those where a ban stepped in. */
export function tokensIn({ story, manuscript }: Desk, from: number, to: number, wantsAll: boolean): PlacedToken[] {
  const placed: PlacedToken[] = [];
  for (const run of manuscript.runsIn(from, to)) {
    const node = story.tree.get(run.node);
    if (!node) continue;
    const shift = run.from - run.start;
    for (const token of scoresOf(story).of(node)) {
      if (token.start < run.start || token.end + shift > run.to || !(wantsAll || wasSteered(token))) continue;
      const range = manuscript.shown(token.start + shift, token.end + shift);
      if (range && range.from < range.to && range.to >= from && range.from <= to)
        placed.push({ node, token, ...range });
    }
  }
  return placed;
}

const redraw = StateEffect.define<null>();

export function tokenMarks(desk: Desk, { isTinted, chosen }: TokenDisplay): Extension {
  function marksOf({ visibleRanges }: EditorView): DecorationSet {
    const marks = new Map<number, Range<Decoration>>();
    for (const range of visibleRanges) {
      for (const { token, from, to } of tokensIn(desk, range.from, range.to, isTinted.peek())) {
        const looks = [
          "token",
          isTinted.peek() && tintOf(token),
          wasSteered(token) && "steered",
          from === chosen.peek()?.from && "chosen",
        ];
        marks.set(from, Decoration.mark({ class: looks.filter(Boolean).join(" ") }).range(from, to));
      }
    }
    return Decoration.set([...marks.values()], true);
  }

  return ViewPlugin.define(
    (view) => {
      let frame = 0;
      const stop = effect(() => {
        scoresOf(desk.story).version.value;
        isTinted.value;
        chosen.value;
        frame ||= requestAnimationFrame(() => {
          frame = 0;
          view.dispatch({ effects: redraw.of(null) });
        });
      });
      return {
        marks: Decoration.none,
        update({ docChanged, viewportChanged, transactions }: ViewUpdate) {
          const isAsked = transactions.some(({ effects }) => effects.some((each) => each.is(redraw)));
          if (docChanged || viewportChanged || isAsked) this.marks = untracked(() => marksOf(view));
        },
        destroy() {
          stop();
          cancelAnimationFrame(frame);
        },
      };
    },
    { decorations: (plugin) => plugin.marks },
  );
}
