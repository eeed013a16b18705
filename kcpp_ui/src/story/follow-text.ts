import { EditorView } from "@codemirror/view";

const MARGIN_PX = 56;
const NEAR_BOTTOM_PX = 24;
/** The view's own last scrolling can be reported after the reader has taken over. */
const TAKEOVER_MS = 400;

export function reveal(view: EditorView, offset: number): void {
  view.dispatch({ effects: EditorView.scrollIntoView(offset, { yMargin: MARGIN_PX }) });
}

/** Whether the view keeps up with a growing reply: until the reader moves away, and again from the bottom. */
export class Following {
  isOn = true;
  private stoppedAt = 0;

  constructor(scroller: HTMLElement) {
    const stop = () => {
      this.isOn = false;
      this.stoppedAt = Date.now();
    };
    const options = { capture: true, passive: true };
    for (const type of ["pointerdown", "touchmove", "beforeinput"]) scroller.addEventListener(type, stop, options);
    scroller.addEventListener("wheel", ({ deltaY }) => deltaY < 0 && stop(), options);
    scroller.addEventListener("keydown", ({ key }) => /^(Arrow|Page|Home)/.test(key) && stop(), options);
    scroller.addEventListener("scroll", () => {
      const isAtBottom = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_BOTTOM_PX;
      if (isAtBottom && Date.now() - this.stoppedAt > TAKEOVER_MS) this.isOn = true;
    });
  }
}
