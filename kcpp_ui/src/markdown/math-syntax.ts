import type MarkdownIt from "markdown-it";

type Parser = InstanceType<typeof MarkdownIt>;

// As in Pandoc, single dollars must hug their formula and no digit may follow, so that prices stay text.
const INLINE =
  /\$\$(?<a>[^`]+?)\$\$|\\\[(?<b>[^`]+?)\\\]|\\\((?<c>[^`]+?)\\\)|\$(?!\s)(?<d>(?:\\.|[^$\\\n`])+)(?<!\s)\$(?!\d)/y;
const BETWEEN_PRICES = /^\d[\d.,]* [a-z]{2}[a-z\d ,.]*$/i;
const BLOCK_ENDS: Record<string, string> = { $$: "$$", "\\[": "\\]" };

/** Marks TeX as `<code class="math">`, with the class `display` if it stands apart. */
export function mathSyntax(parser: Parser): void {
  parser.inline.ruler.before("escape", "math", (state, isProbe) => {
    INLINE.lastIndex = state.pos;
    const { a, b, c, d } = INLINE.exec(state.src)?.groups ?? {};
    const tex = a ?? b ?? c ?? d;
    if (tex === undefined || INLINE.lastIndex > state.posMax) return false;
    if (d !== undefined && BETWEEN_PRICES.test(d)) return false;
    // Brackets around plain words are Markdown's escapes.
    if (b !== undefined && !/[\\^_=+<>]/.test(b)) return false;
    if (!isProbe) Object.assign(state.push("math", "", 0), { content: tex, info: (a ?? b) ? "display" : "" });
    state.pos = INLINE.lastIndex;
    return true;
  });

  // A formula's own lines may look like a list or a heading, so it is found before those.
  parser.block.ruler.before(
    "fence",
    "math",
    (state, first, limit, isProbe) => {
      const lineAt = (line: number) => state.getLines(line, line + 1, 0, false).trim();
      const opening = state.src.slice((state.bMarks[first] ?? 0) + (state.tShift[first] ?? 0), state.eMarks[first]);
      const end = BLOCK_ENDS[opening.slice(0, 2)];
      if (!end || opening.includes(end, 2)) return false;
      let last = first + 1;
      while (last < limit && !state.isEmpty(last) && !lineAt(last).includes(end)) last++;
      if (last >= limit || !lineAt(last).endsWith(end)) return false;
      if (isProbe) return true;
      const content = state
        .getLines(first, last + 1, state.blkIndent, false)
        .trim()
        .slice(2, -2);
      Object.assign(state.push("math", "", 0), { content, info: "display" });
      state.line = last + 1;
      return true;
    },
    { alt: ["paragraph", "list"] },
  );

  parser.renderer.rules.math = (tokens, index) =>
    `<code class="math ${tokens[index]?.info}">${parser.utils.escapeHtml(tokens[index]?.content ?? "")}</code>`;
}
