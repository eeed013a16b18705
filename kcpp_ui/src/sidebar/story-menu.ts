import { api, CLIENT, download, newId } from "../api/http";
import type { StoryFields, StorySummary } from "../api/types";
import { askForText } from "../controls/Dialog";
import type { MenuEntry } from "../controls/Menu";
import { toast, toastError } from "../controls/toast";
import { titleOf } from "../state/fields";
import { closeDrawer } from "../state/layout";
import { addressOf, go, heldStories, openStory, startNew } from "../state/navigation";
import { stories } from "../state/server";

type Subject = Pick<StorySummary, "id" | "kind" | "title" | "pinned">;

/** The list shows what these changes replace, so they need no check for conflicts. */
const ANY_REVISION = 2 ** 31 - 1;
const EXPORTS = { json: "JSON", markdown: "Markdown", text: "text" };

export async function changeStory(id: string, set: Partial<StoryFields>): Promise<void> {
  await api("PATCH", `stories/${id}`, { client: CLIENT, rev: ANY_REVISION, set });
  await stories.refresh();
}

export function storyMenu(story: Subject): MenuEntry[] {
  const held = heldStories.peek().find(({ id }) => id === story.id);
  const afterSaving = (action: (story: Subject) => Promise<void>) => async () => {
    // A save that is failing has its own notice, and must not make the menu seem dead.
    if (!held?.outbox.failure.peek()) await held?.save();
    await action(story).catch(toastError);
  };
  return [
    { label: "Rename", icon: "edit", onSelect: () => rename(story).catch(toastError) },
    {
      label: story.pinned ? "Unpin" : "Pin",
      icon: "marker",
      onSelect: () => changeStory(story.id, { pinned: !story.pinned }).catch(toastError),
    },
    { label: "Duplicate", icon: "copy", onSelect: afterSaving(duplicate) },
    "-",
    ...Object.entries(EXPORTS).map(([format, name]) => ({
      label: `Export as ${name}`,
      icon: "download" as const,
      onSelect: afterSaving(() => download(`stories/${story.id}/export?format=${format}`)),
    })),
    "-",
    { label: "Delete", icon: "trash", isDanger: true, onSelect: afterSaving(remove) },
  ];
}

async function rename({ id, kind, title: initial }: Subject): Promise<void> {
  const title = await askForText({ title: `Rename the ${kind}`, label: "Name", action: "Rename", initial });
  if (title) await changeStory(id, { title });
}

async function duplicate(story: Subject): Promise<void> {
  const id = newId();
  await api("POST", `stories/${story.id}/duplicate`, { id });
  closeDrawer();
  go(addressOf(id));
}

async function remove(story: Subject): Promise<void> {
  const wasOpen = openStory.peek()?.id === story.id;
  await changeStory(story.id, { deleted: true });
  if (wasOpen) startNew("chat");
  async function undo() {
    await changeStory(story.id, { deleted: false });
    if (wasOpen) go(addressOf(story.id));
  }
  toast(`Deleted “${titleOf(story)}”.`, { label: "Undo", run: () => undo().catch(toastError) });
}
