import { useLayoutEffect, useRef } from "preact/hooks";

const GAP_PX = 6;
const MARGIN_PX = 8;

export type Anchor = Pick<DOMRect, "left" | "top" | "bottom">;

/** Puts a fixed box below the anchor, or above if it needs the room. Unlike a popover, it leaves the focus alone. */
export function useFloating(anchor: Anchor, gap = GAP_PX) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const box = ref.current;
    if (!box) return;
    const floor = visualViewport ? visualViewport.offsetTop + visualViewport.height : innerHeight;
    const [below, above] = [floor - anchor.bottom - gap - MARGIN_PX, anchor.top - gap - MARGIN_PX];
    const goesBelow = box.scrollHeight <= below || below >= above;
    const left = Math.min(anchor.left, document.documentElement.clientWidth - box.offsetWidth - MARGIN_PX);
    box.style.maxHeight = `${goesBelow ? below : above}px`;
    box.style.left = `${Math.max(MARGIN_PX, left)}px`;
    box.style.top = `${goesBelow ? anchor.bottom + gap : anchor.top - gap - box.offsetHeight}px`;
  });
  return ref;
}
