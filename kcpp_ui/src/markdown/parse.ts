import MarkdownIt, { type Token } from "markdown-it";
import { allowsRemoteImages } from "../state/layout";
import { mathSyntax } from "./math-syntax";

export const SAFE_LINK = /^(?:https?:\/\/|mailto:)/i;

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true });
const { escapeHtml } = parser.utils;
mathSyntax(parser);

// Any other link stays on the page as the text that the model wrote.
parser.validateLink = (url) => SAFE_LINK.test(url);

// Loading an image would tell its host about the chat, so unless the user allows that, it becomes a link.
parser.renderer.rules.image = (tokens, index, options, env, renderer) => {
  const image = tokens[index];
  const description = renderer.renderInlineAsText(image?.children ?? [], options, env);
  const address = escapeHtml(String(image?.attrGet("src") ?? ""));
  if (allowsRemoteImages) return `<img src="${address}" alt="${escapeHtml(description)}">`;
  const label = escapeHtml(description ? `Image: ${description}` : "Image");
  if (isInsideLink(tokens, index)) return label;
  return `<a href="${address}">${label}</a>`;
};

// The parser aligns table cells with style attributes, which the Content-Security-Policy forbids.
parser.core.ruler.push("align_by_class", ({ tokens }) => {
  for (const token of tokens) {
    const style = token.attrGet("style");
    if (style) token.attrs = [["class", String(style).replace("text-align:", "align-")]];
  }
});

function isInsideLink(tokens: Token[], index: number): boolean {
  const nearest = tokens.slice(0, index).findLast(({ type }) => type === "link_open" || type === "link_close");
  return nearest?.type === "link_open";
}

/** The HTML of each top-level block. The whole text is parsed, because a later line can change an earlier block. */
export function blocksOf(markdown: string): string[] {
  const env = {};
  const blocks: string[] = [];
  let block: Token[] = [];
  for (const token of parser.parse(markdown, env)) {
    block.push(token);
    if (token.level === 0 && token.nesting <= 0) {
      blocks.push(parser.renderer.render(block, parser.options, env));
      block = [];
    }
  }
  return blocks;
}
