import { useEffect, useState } from "preact/hooks";
import { newId, ServerError } from "../api/http";
import type { Item } from "../api/types";
import { Button } from "../controls/Button";
import { askToDiscard, Dialog, showDialog } from "../controls/Dialog";
import { TextArea, TextField } from "../controls/fields";
import { Notice } from "../controls/Notice";
import { toastError } from "../controls/toast";
import { fetchItem, saveItem } from "../state/server";
import { Avatar } from "./Avatar";
import { BookForm } from "./BookForm";
import { binder } from "./binder";
import { CharacterForm } from "./CharacterForm";
import { choosePicture } from "./picture";
import { BLANKS, type Character, type LibraryKind, type Lorebook, type Persona } from "./shapes";
import "./library.css";

type Draft = Pick<Item<unknown>, "id" | "rev" | "kind" | "name" | "avatar" | "data">;

/** Resolves to the new item's id, or to null if the user gave up. */
export function createItem(kind: LibraryKind): Promise<string | null> {
  return show({ id: newId(), rev: 0, kind, name: "", avatar: null, data: BLANKS[kind] });
}

export function editItem(id: string): void {
  fetchItem(id).then(show, toastError);
}

function show(item: Draft): Promise<string | null> {
  return showDialog<string | null>((close) => <ItemEditor first={item} close={close} />);
}

function ItemEditor({ first, close }: { first: Draft; close: (id: string | null) => void }) {
  const [item, setItem] = useState(first);
  const [failure, setFailure] = useState<Error | null>(null);
  const bind = binder(item, setItem);
  const isChanged = item !== first;
  const conflict = failure instanceof ServerError ? failure.conflict : undefined;

  useEffect(() => {
    const warn = (event: Event) => isChanged && event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [isChanged]);

  function save(changes: Partial<Draft> = {}) {
    const name = item.name.trim();
    if (!name) setFailure(new Error(`The ${item.kind} needs a name.`));
    else saveItem({ ...item, name, ...changes }).then(({ id }) => close(id), setFailure);
  }

  async function leave() {
    if (!isChanged || (await askToDiscard())) close(null);
  }

  async function changePicture() {
    const avatar = await choosePicture().catch(setFailure);
    if (avatar) setItem((latest) => ({ ...latest, avatar }));
  }

  const footer = (
    <>
      {failure && (
        <Notice text={conflict ? `This ${item.kind} was changed in another tab.` : failure.message}>
          {conflict && <Button onClick={() => save({ id: newId(), rev: 0 })}>Keep both</Button>}
          {conflict && <Button onClick={() => save({ rev: conflict.rev })}>Keep mine</Button>}
        </Notice>
      )}
      <Button onClick={leave}>Cancel</Button>
      <Button kind="primary" onClick={() => save()}>
        Save
      </Button>
    </>
  );

  return (
    <Dialog
      title={`${first.rev ? "Edit" : "New"} ${item.kind}`}
      onClose={leave}
      footer={footer}
      wide={item.kind !== "persona"}
    >
      <div class="item-head">
        {item.kind !== "lorebook" && <Avatar name={item.name} file={item.avatar} />}
        <div>
          <TextField label="Name" autofocus={first.rev === 0 || undefined} {...bind("name")} />
          {item.kind !== "lorebook" && (
            <div class="row">
              <Button kind="quiet" icon="image" onClick={changePicture}>
                {item.avatar ? "Change picture" : "Add a picture"}
              </Button>
              {item.avatar && (
                <Button kind="quiet" onClick={() => bind("avatar").onInput(null)}>
                  Remove
                </Button>
              )}
            </div>
          )}
        </div>
      </div>
      {item.kind === "character" && (
        <CharacterForm character={item.data as Character} onChange={bind("data").onInput} />
      )}
      {item.kind === "lorebook" && <BookForm book={item.data as Lorebook} onChange={bind("data").onInput} />}
      {item.kind === "persona" && (
        <TextArea
          label="Description"
          rows={6}
          help="Who you are in a chat or story. The model reads this, and calls you by the name above."
          {...binder(item.data as Persona, bind("data").onInput)("description")}
        />
      )}
    </Dialog>
  );
}
