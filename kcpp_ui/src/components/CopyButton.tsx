import { useEffect, useState } from "preact/hooks";
import { copyText } from "../util/clipboard";
import { Icon } from "./Icon";

const FEEDBACK_MS = 2000;

export function CopyButton({ text, subject }: { text: string; subject: string }) {
  const [feedback, setFeedback] = useState<"Copied" | "Could not copy" | null>(null);

  useEffect(() => {
    if (!feedback) return undefined;
    const timer = window.setTimeout(() => setFeedback(null), FEEDBACK_MS);
    return () => window.clearTimeout(timer);
  }, [feedback]);

  async function copy() {
    setFeedback((await copyText(text)) ? "Copied" : "Could not copy");
  }

  return (
    <button type="button" class="button quiet" aria-label={feedback ?? `Copy ${subject}`} onClick={copy}>
      <Icon name={feedback === "Copied" ? "check" : "copy"} />
      {feedback ?? "Copy"}
    </button>
  );
}
