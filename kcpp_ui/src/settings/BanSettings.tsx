import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { download, newId, ServerError } from "../api/http";
import type { Ban, Item } from "../api/types";
import { Button, IconButton } from "../controls/Button";
import { askToDiscard, Dialog, showDialog } from "../controls/Dialog";
import { Section, Switch, TextArea, TextField } from "../controls/fields";
import { Menu } from "../controls/Menu";
import { Notice } from "../controls/Notice";
import { toastError } from "../controls/toast";
import { choicesOf, deleteItem, fetchItem, saveItem } from "../state/server";
import type { Story } from "../state/story";
import { count } from "../util/words";

type BanList = Pick<Item<{ phrases: Ban[] }>, "id" | "rev" | "kind" | "name" | "data">;

const SYNTAX = 'Put a word in "quotes" to spare longer words, or write a /pattern/.';

function textOf(ban: Ban): string {
  if (typeof ban === "string") return ban;
  if (ban.pattern) return `/${ban.pattern}/`;
  return ban.whole_word ? `"${ban.phrase}"` : (ban.phrase ?? "");
}

function banOf(text: string): Ban {
  const inner = text.slice(1, -1);
  if (/^\/.+\/$/.test(text)) return { pattern: inner };
  return /^["“].+["”]$/.test(text) ? { phrase: inner, whole_word: true } : text;
}

export function BanSettings({ story, children }: { story: Story; children: ComponentChildren }) {
  const [typed, setTyped] = useState("");
  const [bans, used] = [story.get("bans"), story.get("ban_lists")];
  const lists = choicesOf("ban_list", used);

  function add(event: Event) {
    event.preventDefault();
    const text = typed.trim();
    if (text && !bans.some((ban) => textOf(ban) === text)) story.set({ bans: [...bans, banOf(text)] });
    setTyped("");
  }

  function use(id: string, isUsed: boolean) {
    story.set({ ban_lists: [...story.get("ban_lists").filter((each) => each !== id), ...(isUsed ? [id] : [])] });
  }

  async function create() {
    const id = newId();
    if (await edit({ id, rev: 0, kind: "ban_list", name: "", data: { phrases: [] } })) use(id, true);
  }

  const listsInUse = lists.filter(({ id }) => used.includes(id)).length;
  const note = [bans.length > 0 && count(bans.length, "phrase"), listsInUse > 0 && count(listsInUse, "list")];
  return (
    <Section title="Bans" note={note.filter(Boolean).join(", ")}>
      <form class="ban-form" onSubmit={add}>
        <TextField
          label="Ban a phrase"
          help={`The model goes back and writes something else. ${SYNTAX}`}
          value={typed}
          onInput={setTyped}
        />
        <IconButton type="submit" kind="plain" icon="plus" label="Add the ban" />
      </form>
      {bans.length > 0 && (
        <ul class="bans" aria-label="Banned phrases">
          {bans.map((ban) => (
            <li key={textOf(ban)}>
              <span class="ellipsis">{textOf(ban)}</span>
              <IconButton
                icon="close"
                label={`Allow ${textOf(ban)}`}
                onClick={() => story.set({ bans: bans.filter((each) => each !== ban) })}
              />
            </li>
          ))}
        </ul>
      )}
      {children}
      {lists.map(({ id, name }) => (
        <div key={id} class="list-line">
          <Switch label={name} value={used.includes(id)} onInput={(isUsed) => use(id, isUsed)} />
          <Menu
            label={`Actions for ${name}`}
            items={() => [
              { label: "Edit", icon: "edit", onSelect: () => fetchItem<BanList["data"]>(id).then(edit, toastError) },
              {
                label: "Export",
                icon: "download",
                onSelect: () => download(`library/${id}/export?format=json`).catch(toastError),
              },
              {
                label: "Delete",
                icon: "trash",
                isDanger: true,
                onSelect: () => deleteItem(id, name).catch(toastError),
              },
            ]}
          />
        </div>
      ))}
      <Button icon="plus" onClick={create}>
        New ban list
      </Button>
    </Section>
  );
}

/** Resolves to whether the list was saved. */
function edit(list: BanList): Promise<boolean> {
  return showDialog<boolean>((close) => <ListEditor list={list} close={close} />);
}

function ListEditor({ list, close }: { list: BanList; close: (isSaved: boolean) => void }) {
  const [name, setName] = useState(list.name);
  const saved = list.data.phrases.map(textOf).join("\n");
  const [text, setText] = useState(saved);
  const [failure, setFailure] = useState<Error | null>(null);
  const conflict = failure instanceof ServerError ? failure.conflict : undefined;

  function save(rev = list.rev) {
    // A line that is unchanged keeps what its text cannot show, such as a soft ban's chance.
    const before = new Map(list.data.phrases.map((ban) => [textOf(ban), ban]));
    const lines = text.split("\n").filter((line) => line.trim() !== "");
    const data = { ...list.data, phrases: lines.map((line) => before.get(line) ?? banOf(line.trim())) };
    saveItem({ ...list, rev, name: name.trim() || "Ban list", data }).then(() => close(true), setFailure);
  }

  async function leave() {
    if (text === saved || (await askToDiscard())) close(false);
  }

  const footer = (
    <>
      <Button onClick={leave}>Cancel</Button>
      <Button kind="primary" type="submit">
        Save
      </Button>
    </>
  );
  return (
    <Dialog title="Ban list" onClose={leave} onSubmit={() => save()} footer={footer}>
      <TextField label="Name" value={name} onInput={setName} autofocus />
      <TextArea label="Phrases" help={`One on each line. ${SYNTAX}`} rows={10} value={text} onInput={setText} />
      {failure && (
        <Notice text={conflict ? "This list was changed in another tab." : failure.message}>
          {conflict && <Button onClick={() => save(conflict.rev)}>Keep mine</Button>}
        </Notice>
      )}
    </Dialog>
  );
}
