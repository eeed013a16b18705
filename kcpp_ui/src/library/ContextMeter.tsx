import { useEffect } from "preact/hooks";
import { Button } from "../controls/Button";
import { showDialog } from "../controls/Dialog";
import { lazy } from "../controls/lazy";
import type { Story } from "../state/story";
import { previewOf, watchPreview } from "./preview";
import "./context.css";

const PromptView = lazy(async () => (await import("./PromptView")).PromptView);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function showPrompt(story: Story): void {
  showDialog((close) => <PromptView story={story} close={close} />);
}

export function ContextMeter({ story }: { story: Story }) {
  useEffect(() => watchPreview(story), [story]);
  const preview = previewOf(story).value;
  if (!preview) return null;
  const { tokens, context } = preview;
  const share = `${compact.format(tokens)} / ${compact.format(context)}`;
  const name = `Context: ${tokens.toLocaleString("en")} of ${context.toLocaleString("en")} tokens`;
  return (
    <Button
      kind="quiet"
      class="context-meter"
      aria-label={`Context: ${share} tokens`}
      title={`${name}. Click to see the prompt.`}
      onClick={() => showPrompt(story)}
    >
      <svg viewBox="0 0 20 20" aria-hidden="true">
        <circle cx="10" cy="10" r="8" />
        <circle cx="10" cy="10" r="3" pathLength={context} stroke-dasharray={`${tokens} ${context}`} />
      </svg>
      <span>{share}</span>
    </Button>
  );
}
