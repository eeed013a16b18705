import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const STEP = 20;
const MOST = 100;

/** Which of `length` messages are drawn: a long chat shows its end, and more as the reader scrolls. */
export function useWindow(length: number, content: RefObject<HTMLElement | null>) {
  const [wanted, setWanted] = useState({ start: Math.max(0, length - STEP), end: Infinity });
  const anchor = useRef<{ element: Element; top: number } | null>(null);

  const end = Math.min(wanted.end, length);
  const start = Math.max(0, end - MOST, Math.min(wanted.start, end - STEP));

  /** Holds the message at that end still while others come and go. */
  function move(edge: 0 | -1, to: typeof wanted) {
    const element = [...(content.current?.querySelectorAll(":scope > article") ?? [])].at(edge);
    anchor.current = element ? { element, top: element.getBoundingClientRect().top } : null;
    setWanted({ start: to.start, end: to.end >= length ? Infinity : to.end });
  }

  useLayoutEffect(() => {
    const held = anchor.current;
    anchor.current = null;
    if (held?.element.isConnected) {
      content.current?.parentElement?.scrollBy(0, held.element.getBoundingClientRect().top - held.top);
    }
  }, [wanted]);

  return {
    start,
    end,
    showEarlier: () => move(0, { start: start - STEP, end: Math.min(end, start - STEP + MOST) }),
    showLater: () => move(-1, { start, end: end + STEP }),
    showEnd: () => setWanted({ start: length - STEP, end: Infinity }),
    showAround: (place: number, total: number) =>
      setWanted({ start: place - STEP, end: place + STEP >= total ? Infinity : place + STEP }),
  };
}
