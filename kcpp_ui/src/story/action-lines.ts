import { Decoration, MatchDecorator, ViewPlugin, type ViewUpdate } from "@codemirror/view";

const matcher = new MatchDecorator({
  regexp: /^>/g,
  decorate: (add, from) => add(from, from, Decoration.line({ class: "story-action" })),
});

/** Sets an adventure's actions, the lines that begin with ">", apart from its prose. */
export const actionLines = ViewPlugin.define(
  (view) => ({
    lines: matcher.createDeco(view),
    update({ docChanged, viewportChanged }: ViewUpdate) {
      if (docChanged || viewportChanged) this.lines = matcher.createDeco(view);
    },
  }),
  { decorations: (plugin) => plugin.lines },
);
