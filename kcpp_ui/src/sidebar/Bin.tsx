import { useState } from "preact/hooks";
import { api } from "../api/http";
import type { StorySummary } from "../api/types";
import { Button, IconButton } from "../controls/Button";
import { askToConfirm, Dialog, showDialog } from "../controls/Dialog";
import { toastError } from "../controls/toast";
import { titleOf } from "../state/fields";
import { changeStory } from "./story-menu";

export async function showBin(): Promise<void> {
  const { stories } = await api<{ stories: StorySummary[] }>("GET", "stories?deleted=1");
  await showDialog((close) => <Bin deleted={stories} onClose={close} />);
}

function Bin({ deleted, onClose }: { deleted: StorySummary[]; onClose: () => void }) {
  const [left, setLeft] = useState(deleted);
  async function restore(story: StorySummary) {
    await changeStory(story.id, { deleted: false });
    setLeft((before) => before.filter((each) => each !== story));
  }
  async function erase(story: StorySummary) {
    if (!(await askToConfirm(`Delete “${titleOf(story)}” for good?`, "This cannot be undone.", "Delete for good")))
      return;
    await api("DELETE", `stories/${story.id}`);
    setLeft((before) => before.filter((each) => each !== story));
  }
  return (
    <Dialog title="Recently deleted" onClose={onClose}>
      <p class="help">{left.length === 0 && "Nothing is here. "}Deleted chats and stories are kept for 30 days.</p>
      {left.map((story) => (
        <div key={story.id} class="list-line">
          <span class="ellipsis">{titleOf(story)}</span>
          <Button aria-label={`Restore ${titleOf(story)}`} onClick={() => restore(story).catch(toastError)}>
            Restore
          </Button>
          <IconButton
            icon="trash"
            label={`Delete ${titleOf(story)} for good`}
            onClick={() => erase(story).catch(toastError)}
          />
        </div>
      ))}
    </Dialog>
  );
}
