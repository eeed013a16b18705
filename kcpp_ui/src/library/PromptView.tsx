import { useEffect, useState } from "preact/hooks";
import { Button } from "../controls/Button";
import { CopyButton } from "../controls/CopyButton";
import { Dialog } from "../controls/Dialog";
import { Notice } from "../controls/Notice";
import { soughtNode } from "../state/navigation";
import type { Story } from "../state/story";
import { count } from "../util/words";
import { ContextBar, groupOf } from "./ContextBar";
import { fetchPreview, type Preview, type PromptSection } from "./preview";
import "./library.css";

const number = (amount: number) => amount.toLocaleString("en");

/** The exact prompt of the next reply, by section. */
export function PromptView({ story, close }: { story: Story; close: () => void }) {
  const [preview, setPreview] = useState<Preview | Error | null>(null);
  useEffect(() => {
    story
      .save()
      .then(() => fetchPreview(story, true))
      .then(setPreview, setPreview);
  }, [story]);

  return (
    <Dialog title="What the model reads next" onClose={close} wide>
      {preview instanceof Error && <Notice text={preview.message} />}
      {!preview && <p class="help">Assembling the prompt…</p>}
      {preview && !(preview instanceof Error) && <Prompt story={story} preview={preview} close={close} />}
    </Dialog>
  );
}

function Prompt({ story, preview, close }: { story: Story; preview: Preview; close: () => void }) {
  const { sections, tokens, context, last, oldest } = preview;
  const reused = sections.reduce((sum, section) => sum + section.reused, 0);
  function goToOldest() {
    close();
    soughtNode.value = oldest.node;
  }
  return (
    <>
      <ContextBar preview={preview} kind={story.kind} />
      <div class="row list-tools">
        <p class="prompt-summary">
          {number(tokens)} of {count(context, "token")}: {number(reused)} as last time, {number(tokens - reused)} new.{" "}
          {last &&
            `The last reply reused ${number(last.reused_tokens)} and read ${number(last.read_tokens)} in ${last.prompt_seconds.toFixed(1)} s.`}
        </p>
        <CopyButton subject="the prompt" text={sections.map((section) => section.text).join("")} />
      </div>
      {oldest.dropped > 0 && (
        <div class="row list-tools">
          <p class="help">
            Left out for lack of room: the first{" "}
            {count(oldest.dropped, story.kind === "chat" ? "message" : "character")}.
          </p>
          {story.kind === "chat" && <Button onClick={goToOldest}>Show where</Button>}
        </div>
      )}
      <div class="prompt-sections">
        {sections.map((section, place) => (
          <div
            key={place}
            class={`prompt-section part-${groupOf(section)} ${section.kind === "template" ? "template" : ""}`}
          >
            <p>
              <b>{section.label}</b>
              <span>{reuseOf(section)}</span>
            </p>
            <pre dir="auto">{section.text}</pre>
          </div>
        ))}
      </div>
    </>
  );
}

function reuseOf({ tokens, reused }: PromptSection): string {
  if (tokens === 0) return "";
  if (reused === tokens) return `${count(tokens, "token")} reused`;
  return reused
    ? `${count(reused, "token")} reused, ${number(tokens - reused)} to read`
    : `${count(tokens, "token")} to read`;
}
