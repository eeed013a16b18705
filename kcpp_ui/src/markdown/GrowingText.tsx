import { useLayoutEffect, useRef } from "preact/hooks";

/** Text that is edited in place. Assigning a text node's whole value, as Preact does, drops a selection inside it. */
export function GrowingText({ text }: { text: string }) {
  const span = useRef<HTMLSpanElement>(null);

  useLayoutEffect(() => {
    const node = span.current?.firstChild;
    if (!(node instanceof Text)) {
      span.current?.append(text);
      return;
    }
    const kept = commonPrefixLength(node.data, text);
    node.replaceData(kept, node.length - kept, text.slice(kept));
  }, [text]);

  return <span ref={span} />;
}

function commonPrefixLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}
