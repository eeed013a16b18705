import hljs from "highlight.js/lib/common";
import { type ComponentChild, h } from "preact";
import { sanitize } from "./sanitize";

/** Longer code would make a growing reply stutter. */
const MOST_CHARACTERS = 30_000;

/** Null for code that is left plain. */
export function highlight(code: string, language: string): ComponentChild[] | null {
  if (code.length > MOST_CHARACTERS || !hljs.getLanguage(language)) return null;
  return spansOf(sanitize(hljs.highlight(code, { language, ignoreIllegals: true }).value));
}

function spansOf(parent: Node): ComponentChild[] {
  return Array.from(parent.childNodes, (node) =>
    node instanceof Element ? h("span", { class: node.className }, spansOf(node)) : node.textContent,
  );
}
