import { type ComponentChild, h } from "preact";
import { useMemo } from "preact/hooks";
import { CodeBlock } from "./CodeBlock";
import { Formula } from "./Formula";
import { GrowingText } from "./GrowingText";
import { blocksOf } from "./parse";
import { sanitize } from "./sanitize";

/** Untrusted Markdown that may still be growing. Only a block whose HTML changed is drawn again. */
export function Markdown({ text }: { text: string }) {
  const blocks = useMemo(() => blocksOf(text), [text]);
  return (
    <div class="markdown">
      {blocks.map((html, position) => (
        <Block key={position} html={html} />
      ))}
    </div>
  );
}

function Block({ html }: { html: string }) {
  return useMemo(() => <>{childrenOf(sanitize(html))}</>, [html]);
}

// Going through Preact, not innerHTML, keeps the growing block's elements, and so its selection and scroll position.
function childrenOf(parent: Node): ComponentChild[] {
  return Array.from(parent.childNodes, (node) => (node instanceof Element ? elementView(node) : textView(node)));
}

function textView(node: Node): ComponentChild {
  const text = node.textContent ?? "";
  // The line breaks between list items and table rows must not become elements.
  return text.trim() === "" ? text : <GrowingText text={text} />;
}

function elementView(element: Element): ComponentChild {
  if (element.localName === "pre") {
    const language = element.firstElementChild?.className.replace(/^language-/, "") ?? "";
    return <CodeBlock code={element.textContent} language={language} />;
  }

  if (element.classList.contains("math")) {
    return <Formula tex={element.textContent} isDisplay={element.classList.contains("display")} />;
  }

  const attributes = Object.fromEntries(Array.from(element.attributes, ({ name, value }) => [name, value]));
  const children = childrenOf(element);
  switch (element.localName) {
    case "a":
      return (
        <a href={attributes.href} title={attributes.href} target="_blank" rel="noopener noreferrer">
          {children}
        </a>
      );
    case "table":
      return (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        <div class="table-scroller" tabIndex={0}>
          <table>{children}</table>
        </div>
      );
    default:
      return h(element.localName, attributes, children);
  }
}
