import { Button } from "../controls/Button";
import { Notice } from "../controls/Notice";
import { connectionFailure } from "../state/connection";
import type { TreeNode } from "../state/tree";
import { focusMainInput } from "../util/input";
import type { Chat } from "./chat";
import { ReadingProgress } from "./ReadingProgress";

const NOTES = {
  stopped: "Stopped.",
  length: "Cut off by the length limit.",
  unfinished: "Unfinished: the server stopped during this reply.",
};

/** How a reply is going or why it is not whole, and the way on from there. */
export function ReplyStatus({ chat, node, isLast }: { chat: Chat; node: TreeNode; isLast: boolean }) {
  const { status, text, reasoning, error } = node.data.value;
  if (status === "writing") {
    if (connectionFailure.value) return <p class="reply-note">Waiting for the server…</p>;
    return (
      <div class="reply-note">
        <span class="activity" role="img" aria-label="Writing" />
        <ReadingProgress node={node} />
      </div>
    );
  }
  if (!status && text.trim() !== "") return null;

  const hasBegun = !!(text || reasoning);
  function goOn() {
    if (status) chat.resume(node);
    else chat.retry(node);
    focusMainInput();
  }
  const wayOn = isLast && !chat.story.isWriting.value && (
    <Button onClick={goOn}>{status && hasBegun ? "Continue" : "Retry"}</Button>
  );
  if (status === "error") return <Notice text={`The reply failed${error ? `: ${error}` : "."}`}>{wayOn}</Notice>;
  return (
    <p class="reply-note">
      {status ? NOTES[status] : "The model ended its turn without writing anything."}
      {wayOn}
    </p>
  );
}
