import { download, newId } from "../api/http";
import type { ItemSummary, Kind } from "../api/types";
import { Button } from "../controls/Button";
import { Icon } from "../controls/Icon";
import { Menu, type MenuEntry } from "../controls/Menu";
import { toastError } from "../controls/toast";
import { startWith } from "../state/navigation";
import { deleteItem, fetchItem, preferences, saveItem, setPreferences } from "../state/server";
import { Avatar } from "./Avatar";
import { editItem } from "./ItemEditor";

const usualPersona = () => preferences.value?.new_story?.persona;
const start = (kind: Kind, { id }: ItemSummary) => startWith(kind, { character: id }).catch(toastError);

export function ItemCard({ item }: { item: ItemSummary }) {
  const { id, kind, name, avatar, summary } = item;
  return (
    <li>
      <button type="button" class="item-open" onClick={() => editItem(id)}>
        <span class="visually-hidden">Edit</span>
        {kind === "lorebook" ? (
          <span class="portrait">
            <Icon name="book" />
          </span>
        ) : (
          <Avatar name={name} file={avatar} />
        )}
        <span>
          <b class="ellipsis">{name}</b>
          <small dir="auto">{summary}</small>
        </span>
      </button>
      {id === usualPersona() && <span class="badge">Default</span>}
      {kind === "character" && (
        <Button icon="chat" aria-label={`Chat with ${name}`} onClick={() => start("chat", item)}>
          <span>Chat</span>
        </Button>
      )}
      <Menu label={`Actions for ${name}`} items={() => actionsOf(item)} />
    </li>
  );
}

function actionsOf(item: ItemSummary): MenuEntry[] {
  const { id, kind } = item;
  const isUsual = id === usualPersona();
  const exportAs = (format: string) => () => download(`library/${id}/export?format=${format}`).catch(toastError);
  const setUsual = () =>
    setPreferences({ new_story: { ...preferences.value?.new_story, persona: isUsual ? null : id } });
  return [
    { label: "Edit", icon: "edit", onSelect: () => editItem(id) },
    kind === "character" && { label: "Start a story", icon: "book", onSelect: () => start("story", item) },
    kind === "persona" && { label: "Use in new chats", icon: "user", isChecked: isUsual, onSelect: setUsual },
    { label: "Duplicate", icon: "copy", onSelect: () => duplicate(item).catch(toastError) },
    kind === "character" && { label: "Export as PNG", icon: "image", onSelect: exportAs("png") },
    { label: "Export as JSON", icon: "download", onSelect: exportAs("json") },
    "-",
    {
      label: "Delete",
      icon: "trash",
      isDanger: true,
      onSelect: () => deleteItem(item.id, item.name).catch(toastError),
    },
  ];
}

async function duplicate({ id, name }: ItemSummary): Promise<void> {
  await saveItem({ ...(await fetchItem(id)), id: newId(), rev: 0, name: `${name} (copy)` });
}
