import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button } from "../controls/Button";
import { toast } from "../controls/toast";
import type { TreeNode } from "../state/tree";
import { focusMainInput, hasModifier, isComposing } from "../util/input";
import type { Chat } from "./chat";
import { GrowingBox } from "./GrowingBox";

/** By node: edits that were left for another message or chat, and neither saved nor cancelled. */
const unfinished = new Map<string, string>();
window.addEventListener("beforeunload", (event) => unfinished.size > 0 && event.preventDefault());

export function MessageEditor({ chat, node }: { chat: Chat; node: TreeNode }) {
  const { role, files, text: present } = node.data.value;
  const [text, setText] = useState(unfinished.get(node.id) ?? present);
  const original = useRef(present);
  const frame = useRef<HTMLDivElement>(null);
  const isOwn = role === "user";
  const canSend = !chat.story.isWriting.value && (text.trim() !== "" || !!files?.length);
  const clashes = present !== original.current;

  useLayoutEffect(() => {
    const box = frame.current?.querySelector("textarea");
    box?.focus();
    box?.setSelectionRange(text.length, text.length);
  }, []);

  function type(typed: string) {
    if (typed === present) unfinished.delete(node.id);
    else unfinished.set(node.id, typed);
    setText(typed);
  }

  function close() {
    unfinished.delete(node.id);
    chat.editing.value = null;
    focusMainInput();
  }

  function cancel() {
    close();
    const run = () => {
      unfinished.set(node.id, text);
      chat.editing.value = node;
    };
    if (text !== original.current) toast("Discarded the edit.", { label: "Undo", run });
  }

  function save() {
    if (text !== present) chat.update(node, { text });
    close();
  }

  function send() {
    if (!canSend) return;
    chat.ask(node.parent, text.trim(), files);
    close();
  }

  function handleKey(event: KeyboardEvent) {
    if (isComposing(event)) return;
    if (event.key === "Escape") cancel();
    else if (event.key === "Enter" && hasModifier(event)) (isOwn ? send : save)();
    else return;
    event.preventDefault();
  }

  return (
    <div class="message-editor" ref={frame}>
      <GrowingBox
        aria-label="Edited text"
        value={text}
        onInput={(event) => type(event.currentTarget.value)}
        onKeyDown={handleKey}
      />
      <div class="row">
        <span class="help" role="status">
          {clashes && "Another tab has changed this message. "}
          {isOwn ? "Sending starts a new branch." : "The text before the edit is kept."}
        </span>
        <Button onClick={cancel}>Cancel</Button>
        <Button kind={isOwn ? "plain" : "primary"} onClick={save}>
          Save
        </Button>
        {isOwn && (
          <Button kind="primary" disabled={!canSend} onClick={send}>
            Send again
          </Button>
        )}
      </div>
    </div>
  );
}
