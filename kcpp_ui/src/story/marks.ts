// Places in the text that move with its edits: the marker to write at, and the line where the context starts.
import { type EditorState, type Extension, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, WidgetType } from "@codemirror/view";

class Sign extends WidgetType {
  constructor(private readonly attributes: Partial<HTMLElement>) {
    super();
  }

  toDOM(): HTMLElement {
    return Object.assign(document.createElement("span"), this.attributes);
  }
}

export interface Place {
  extension: Extension;
  get(state: EditorState): number | null;
  set(offset: number | null): StateEffect<number | null>;
}

/** With `side` 1, text that is put at the place goes before it. */
function place(decoration: Decoration, side: -1 | 1): Place {
  const move = StateEffect.define<number | null>();
  const field = StateField.define<number | null>({
    create: () => null,
    update(offset, { effects, changes }) {
      const moved = effects.findLast((effect) => effect.is(move));
      return moved ? moved.value : offset === null ? null : changes.mapPos(offset, side);
    },
    provide: (self) =>
      EditorView.decorations.from(self, (offset) => Decoration.set(offset === null ? [] : decoration.range(offset))),
  });
  return { extension: field, get: (state) => state.field(field), set: (offset) => move.of(offset) };
}

const markerSign = new Sign({ className: "story-marker", title: "The model writes here" });
export const marker = place(Decoration.widget({ widget: markerSign, side: 1 }), 1);

const contextSign = new Sign({ className: "context-line", textContent: "The model reads from here" });
export const contextStart = place(Decoration.widget({ widget: contextSign, block: true, side: -1 }), -1);
