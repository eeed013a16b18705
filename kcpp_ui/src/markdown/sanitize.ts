import DOMPurify from "dompurify";
import { allowsRemoteImages } from "../state/layout";
import { SAFE_LINK } from "./parse";

const BLOCK_TAGS = ["p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "ul", "ol", "li", "pre", "hr"];
const TABLE_TAGS = ["table", "thead", "tbody", "tr", "th", "td"];
const INLINE_TAGS = ["a", "strong", "em", "s", "code", "br", "span", ...(allowsRemoteImages ? ["img"] : [])];

/** A second guard behind the parser's escaping: only what Markdown itself produces gets through. */
export function sanitize(html: string): DocumentFragment {
  const fragment = DOMPurify.sanitize(html, {
    ALLOWED_TAGS: [...BLOCK_TAGS, ...TABLE_TAGS, ...INLINE_TAGS],
    ALLOWED_ATTR: ["href", "class", "start", "src", "alt"],
    ALLOWED_URI_REGEXP: SAFE_LINK,
    ADD_URI_SAFE_ATTR: ["start"],
    ALLOW_ARIA_ATTR: false,
    ALLOW_DATA_ATTR: false,
    RETURN_DOM_FRAGMENT: true,
  });
  return fragment ?? new DocumentFragment();
}
