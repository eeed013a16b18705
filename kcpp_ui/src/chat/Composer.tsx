import { useEffect } from "preact/hooks";
import { IconButton } from "../controls/Button";
import { toastError } from "../controls/toast";
import { chooseFiles } from "../util/files";
import { focusMainInput, hasModifier, isComposing, isTouchScreen } from "../util/input";
import { Attachment } from "./Attachment";
import { attachable, attachFiles, uploadsOf } from "./attaching";
import type { Chat } from "./chat";
import { GrowingBox } from "./GrowingBox";

export function Composer({ chat }: { chat: Chat }) {
  const { story } = chat;
  const isWriting = story.isWriting.value;
  const [files, uploads] = [story.get("draft_files"), uploadsOf(story)];
  useEffect(focusMainInput, []);

  function handleKey(event: KeyboardEvent) {
    const action = !isComposing(event) && !event.shiftKey && actionOf(chat, event);
    if (!action) return;
    event.preventDefault();
    if (!event.repeat) action();
  }

  function paste(event: ClipboardEvent) {
    const pasted = [...(event.clipboardData?.files ?? [])];
    // Office programs put a picture of the copied text beside the text.
    const isText = ["text/plain", "text/html"].every((type) => event.clipboardData?.types.includes(type));
    if (pasted.length === 0 || isText) return;
    event.preventDefault();
    attachFiles(story, pasted);
  }

  function sendOrStop(event: MouseEvent) {
    // The second click of a double click would land on the opposite action.
    if (event.detail > 1) return;
    if (isWriting) story.stop().catch(toastError);
    else chat.send();
    focusMainInput();
  }

  async function attach() {
    attachFiles(story, await chooseFiles());
    focusMainInput();
  }

  function detach(id: string) {
    story.set({ draft_files: files.filter((each) => each !== id) });
    focusMainInput();
  }

  return (
    <div class="composer column">
      <div class="composer-frame">
        {files.length + uploads.length > 0 && (
          <ul class="attachments" aria-label="Attachments">
            {files.map((id) => (
              <Attachment key={id} id={id} onRemove={() => detach(id)} />
            ))}
            {uploads.map((file) => (
              <li key={file} class="attachment uploading">
                <span class="activity" role="img" aria-label="Uploading" />
                <span class="ellipsis">{file.name}</span>
              </li>
            ))}
          </ul>
        )}
        <IconButton icon="attach" label={`Attach ${attachable.value}`} onClick={attach} />
        <GrowingBox
          data-main-input
          aria-label="Message"
          placeholder="Write a message"
          value={story.get("draft")}
          onInput={(event) => story.set({ draft: event.currentTarget.value })}
          onKeyDown={handleKey}
          onPaste={paste}
        />
        <IconButton
          kind="primary"
          icon={isWriting ? "stop" : "up"}
          label={isWriting ? "Stop" : "Send"}
          keys={isWriting ? "Esc" : "Enter"}
          disabled={!isWriting && !chat.canSend.value}
          onClick={sendOrStop}
        />
      </div>
      <p class="composer-hint">{isWriting ? "Esc stops the reply" : "Enter sends · Shift+Enter adds a line"}</p>
    </div>
  );
}

function actionOf(chat: Chat, event: KeyboardEvent): (() => void) | null {
  const { story } = chat;
  const isEmpty = story.get("draft") === "" && story.get("draft_files").length === 0;
  if (event.key === "Enter") {
    if (event.altKey) return () => chat.resume();
    if (hasModifier(event)) return () => (isEmpty ? chat.retry() : chat.send());
    // An on-screen keyboard has no Shift+Enter, so there Enter is the only way to add a line.
    return isTouchScreen() ? null : () => chat.send();
  }
  const last = chat.last.value;
  if (!isEmpty || !last || hasModifier(event) || event.altKey) return null;
  switch (event.key) {
    case "ArrowLeft":
      return () => chat.swipe(last, -1);
    case "ArrowRight":
      return () => chat.swipe(last, 1) || chat.retry();
    case "ArrowUp":
      return () => {
        const own = story.path.value.findLast(({ data }) => data.value.role === "user" && !data.value.removed);
        chat.editing.value = own ?? null;
      };
    default:
      return null;
  }
}
