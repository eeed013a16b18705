import { useSignal } from "@preact/signals";
import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Scrolling down to within this of the bottom counts as reaching it, since the bottom keeps moving away. */
const NEAR_BOTTOM_PX = 40;
/** Scroll positions are fractional on zoomed pages and heights are not. */
const ROUNDING_PX = 2;

/** Keeps `viewport` at the bottom of `content` as that grows, until the user scrolls up or selects text. */
export function useFollowBottom(content: RefObject<HTMLElement | null>, hasBottom: boolean) {
  const viewport = useRef<HTMLDivElement>(null);
  const canFollow = useRef(hasBottom);
  canFollow.current = hasBottom;
  const isFollowing = useSignal(true);
  const lastTop = useRef(0);

  function follow() {
    const view = viewport.current;
    if (!view) return;
    isFollowing.value = true;
    view.scrollTop = view.scrollHeight;
    lastTop.current = view.scrollTop;
  }

  useLayoutEffect(() => {
    const view = viewport.current;
    if (!view || !content.current) return undefined;
    // While the mouse is down, text must not slide away under a click or a selection.
    let isPressed = false;

    const gap = () => view.scrollHeight - view.clientHeight - view.scrollTop;

    // Judged by direction: the gap alone cannot tell the user's scrolling from text that has just arrived.
    const noteScroll = () => {
      const moved = view.scrollTop - lastTop.current;
      lastTop.current = view.scrollTop;
      if (!canFollow.current) isFollowing.value = false;
      else if (gap() <= (moved > 0 ? NEAR_BOTTOM_PX : ROUNDING_PX)) isFollowing.value = true;
      else if (moved < 0) isFollowing.value = false;
    };

    const catchUp = () => {
      noteScroll();
      if (isFollowing.value && !isPressed) follow();
    };

    const press = (event: PointerEvent) => {
      isPressed = event.pointerType === "mouse" && event.button === 0;
    };

    const release = () => {
      if (!isPressed) return;
      isPressed = false;
      if (getSelection()?.isCollapsed === false && gap() > ROUNDING_PX) isFollowing.value = false;
      catchUp();
    };

    const sizes = new ResizeObserver(catchUp);
    sizes.observe(view);
    sizes.observe(content.current);
    const listeners = new AbortController();
    const { signal } = listeners;
    view.addEventListener("scroll", noteScroll, { signal });
    content.current.addEventListener("pointerdown", press, { signal });
    window.addEventListener("pointerup", release, { signal });
    window.addEventListener("pointercancel", release, { signal });
    return () => {
      sizes.disconnect();
      listeners.abort();
    };
  }, []);

  return { viewport, isFollowing, follow };
}
