import type { Ref } from "preact";
import { Icon } from "../controls/Icon";
import type { Chat } from "../state/chat";
import { isComposing, isTouchScreen } from "../util/input";

interface Props {
  chat: Chat;
  messageBox: Ref<HTMLTextAreaElement>;
  onButtonUsed: () => void;
}

export function Composer({ chat, messageBox, onButtonUsed }: Props) {
  const isReplying = chat.isReplying.value;

  function sendOnEnter(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
    // An on-screen keyboard has no Shift+Enter, so there Enter is the only way to add a line.
    if (isTouchScreen() && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    chat.send();
  }

  function sendOrStop(event: MouseEvent) {
    // The second click of a double click would land on the opposite action.
    if (event.detail > 1) return;
    if (isReplying) chat.stop();
    else chat.send();
    onButtonUsed();
  }

  return (
    <div class="composer column">
      <div class="composer-frame">
        <div class="composer-sizer" data-text={chat.draft.value}>
          <textarea
            ref={messageBox}
            rows={1}
            dir="auto"
            aria-label="Message"
            placeholder="Write a message"
            value={chat.draft.value}
            onInput={(event) => {
              chat.draft.value = event.currentTarget.value;
            }}
            onKeyDown={sendOnEnter}
          />
        </div>
        <button type="button" class="button primary" disabled={!isReplying && !chat.canSend.value} onClick={sendOrStop}>
          <Icon name={isReplying ? "stop" : "up"} />
          {isReplying ? "Stop" : "Send"}
        </button>
      </div>
      <p class="composer-hint">{isReplying ? "Esc stops the reply" : "Enter sends · Shift+Enter adds a line"}</p>
    </div>
  );
}
