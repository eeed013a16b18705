import type { Usage } from "../api/completions";
import { CopyButton } from "../controls/CopyButton";
import { Icon } from "../controls/Icon";
import type { ReplyStatus } from "../state/message";

interface Props {
  text: string;
  hasBegun: boolean;
  status: ReplyStatus;
  onResume: (() => void) | null;
}

/** How a reply is going or how it ended, and the way on from there. */
export function ReplyFooter({ text, hasBegun, status, onResume }: Props) {
  if (status.kind === "streaming") return <div class="reply-activity" role="img" aria-label="Writing" />;
  if (status.kind === "failed") return <Failure cause={status.cause} onRetry={onResume} />;

  const note = unfinishedNote(status, text);
  const usage = status.kind === "finished" ? status.usage : null;
  return (
    <>
      {note && (
        <p class="reply-note">
          {note}
          {onResume && (
            <button type="button" class="button" onClick={onResume}>
              {hasBegun ? "Continue" : "Retry"}
            </button>
          )}
        </p>
      )}
      {usage && usage.trimmedTokens > 0 && (
        <p class="reply-note">
          The chat no longer fits in the context, so the model did not see its oldest {count(usage.trimmedTokens)}.
        </p>
      )}
      <div class="reply-details">
        {text !== "" && <CopyButton text={text} subject="reply" />}
        {status.kind === "finished" && usage && <span>{statistics(usage, status.continued)}</span>}
      </div>
    </>
  );
}

function Failure({ cause, onRetry }: { cause: string; onRetry: (() => void) | null }) {
  return (
    <div class="reply-failure">
      <Icon name="alert" />
      <p role="alert">{cause}</p>
      {onRetry && (
        <button type="button" class="button" onClick={onRetry}>
          Retry
        </button>
      )}
    </div>
  );
}

function unfinishedNote(status: ReplyStatus, text: string): string | null {
  if (status.kind === "stopped") return "Stopped.";
  if (status.kind === "interrupted") return "Interrupted when the page was closed or reloaded.";
  if (status.kind === "finished" && status.hitLengthLimit) return "Cut off by the length limit.";
  return text.trim() === "" ? "The model ended its turn without writing anything." : null;
}

function statistics(usage: Usage, continued: boolean): string {
  const speed = usage.tokensPerSecond.toLocaleString("en", { maximumFractionDigits: 1 });
  return [
    `${count(usage.generatedTokens)}${continued ? " added" : ""}`,
    usage.tokensPerSecond > 0 && `${speed} tokens/s`,
    `${usage.reusedTokens.toLocaleString("en")} of ${count(usage.promptTokens, "prompt token")} reused`,
  ]
    .filter((part) => part !== false)
    .map(unbreakable)
    .join(" · ");
}

function unbreakable(text: string): string {
  return text.replaceAll(" ", "\u00a0");
}

function count(amount: number, noun = "token"): string {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}
