import { Markdown } from "../markdown/Markdown";
import type { Reply } from "../state/message";
import { ReplyFooter } from "./ReplyFooter";
import { Thinking } from "./Thinking";

/** `onResume` is null for a reply that later messages have closed. */
export function ReplyView({ reply, onResume }: { reply: Reply; onResume: (() => void) | null }) {
  const text = reply.text.value;
  const thinking = reply.thinking.value;
  const status = reply.status.value;
  return (
    <article class="reply" aria-label="Reply" aria-busy={status.kind === "streaming"}>
      {thinking.trim() !== "" && <Thinking text={thinking} isAnswered={text !== ""} />}
      <Markdown text={text} />
      <ReplyFooter text={text} hasBegun={text !== "" || thinking !== ""} status={status} onResume={onResume} />
    </article>
  );
}
