import { useEffect, useState } from "preact/hooks";
import { copyText } from "../util/clipboard";
import { IconButton } from "./Button";
import { toastError } from "./toast";

const FEEDBACK_MS = 2000;

export function CopyButton({ text, subject }: { text: string; subject: string }) {
  const [isCopied, setCopied] = useState(false);

  useEffect(() => {
    if (!isCopied) return undefined;
    const timer = window.setTimeout(() => setCopied(false), FEEDBACK_MS);
    return () => window.clearTimeout(timer);
  }, [isCopied]);

  async function copy() {
    if (await copyText(text)) setCopied(true);
    else toastError("The browser did not allow copying.");
  }

  return (
    <IconButton icon={isCopied ? "check" : "copy"} label={isCopied ? "Copied" : `Copy ${subject}`} onClick={copy} />
  );
}
