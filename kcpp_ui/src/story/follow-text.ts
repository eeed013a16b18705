import { EditorView } from "@codemirror/view";

const MARGIN_PX = 56;
const NEAR_BOTTOM_PX = 24;

export function reveal(view: EditorView, offset: number): void {
  view.dispatch({ effects: EditorView.scrollIntoView(offset, { yMargin: MARGIN_PX }) });
}

/** Whether the view keeps up with a growing reply: until the reader moves away, and again from the bottom. */
export class Following {
  isOn = true;

  readonly extension = EditorView.domEventObservers({
    wheel: (event, view) => this.onScroll(view, event.deltaY < 0),
    touchmove: () => this.stop(),
    mousedown: () => this.stop(),
    beforeinput: () => this.stop(),
    keydown: (event) => /^(Arrow|Page|Home)/.test(event.key) && this.stop(),
  });

  /** The scroll bar and the margins are outside the text, whose events the extension sees. */
  watch(view: EditorView): void {
    let top = 0;
    view.scrollDOM.addEventListener("scroll", () => {
      this.onScroll(view, view.scrollDOM.scrollTop < top);
      top = view.scrollDOM.scrollTop;
    });
  }

  private onScroll({ scrollDOM }: EditorView, isUp: boolean): void {
    const isAtBottom = scrollDOM.scrollHeight - scrollDOM.scrollTop - scrollDOM.clientHeight < NEAR_BOTTOM_PX;
    if (isUp && !isAtBottom) this.isOn = false;
    else if (!isUp && isAtBottom) this.isOn = true;
  }

  private stop(): void {
    this.isOn = false;
  }
}
