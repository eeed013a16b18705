import { signal } from "@preact/signals";
import type { Conflict } from "../api/types";
import { Button } from "../controls/Button";
import { askToConfirm } from "../controls/Dialog";
import { Notice } from "../controls/Notice";
import { connectionFailure, reconnect } from "../state/connection";
import { heldStories, openStory, startNew } from "../state/navigation";
import { controls } from "../state/server";
import { discardChanges, discardingLosesText, discardRefusedField, keepMine, takeTheirs } from "../state/settling";
import type { Story } from "../state/story";

const FIELD_NAMES: Record<string, string> = {
  draft: "the unsent text",
  draft_files: "the attachments",
  leaf: "where the text goes on",
  note: "the author's note",
  sampler: "the sampler settings",
};

const dismissed = signal<string[]>([]);

/** Whatever stands between the user's work and the disk or the model. */
export function Troubles() {
  const failure = connectionFailure.value;
  const story = openStory.value;
  const isGone = failure?.status === 404;
  const isToldAsGone = (each: Story) => isGone && each === story && each.outbox.failure.value?.status === 404;
  const unsaved = heldStories.value.filter((each) => each.outbox.failure.value && !isToldAsGone(each));
  const told = controls.value?.troubles.filter((text) => !dismissed.value.includes(text)) ?? [];
  return (
    <div class="troubles column">
      {unsaved.map((each) => (
        <Unsaved key={each.id} story={each} />
      ))}
      {failure && (isGone || unsaved.length === 0) && (
        <Notice
          text={isGone && story ? `The server no longer has this ${story.kind}. Only this tab does.` : failure.message}
        >
          {isGone && story && <Button onClick={() => story.saveAgain().then(reconnect)}>Save it again</Button>}
          {isGone && <Button onClick={() => startNew("chat")}>New chat</Button>}
        </Notice>
      )}
      {(!failure || isGone) &&
        told.map((text) => (
          <Notice key={text} text={text.replace(/\.?$/, ".")}>
            <Button onClick={() => (dismissed.value = [...dismissed.value, text])}>Dismiss</Button>
          </Notice>
        ))}
      {story?.get("deleted") && (
        <Notice text={`This ${story.kind} has been deleted.`}>
          <Button onClick={() => story.set({ deleted: false })}>Restore</Button>
        </Notice>
      )}
    </div>
  );
}

function Unsaved({ story }: { story: Story }) {
  const failure = story.outbox.failure.value;
  if (!failure) return null;
  const { conflict, isPassing, message } = failure;
  const lead = story === openStory.value ? "Not saved" : `“${story.get("title") || "Untitled"}” is not saved`;
  if (conflict) {
    return (
      <Notice text={`${lead}: another tab has changed ${subjects(conflict)}.`}>
        <Button onClick={() => keepMine(story, conflict)}>Keep mine</Button>
        <Button onClick={() => takeTheirs(story, conflict)}>Use the other tab's</Button>
        {Object.entries(conflict.fields).map(
          ([name, value]) =>
            typeof value === "string" && value && name !== "leaf" && <blockquote key={name}>{value}</blockquote>,
        )}
      </Notice>
    );
  }
  return (
    <Notice text={isPassing ? `${lead} yet. ${message} Keep this tab open: it keeps trying.` : `${lead}. ${message}`}>
      <Button onClick={() => story.outbox.flush()}>Try again</Button>
      {!isPassing && <Button onClick={() => discard(story)}>Discard the change</Button>}
    </Notice>
  );
}

async function discard(story: Story): Promise<void> {
  if (discardRefusedField(story)) return;
  const warning = "All that you have written here since the last save goes too. Copy what you want to keep first.";
  if (discardingLosesText(story) && !(await askToConfirm("Discard the unsaved text?", warning, "Discard"))) return;
  discardChanges(story);
}

function subjects({ fields }: Conflict): string {
  const names = Object.keys(fields).map((name) =>
    name.startsWith("node:") ? "a message" : (FIELD_NAMES[name] ?? `the ${name.replaceAll("_", " ")}`),
  );
  return new Intl.ListFormat("en").format(new Set(names));
}
