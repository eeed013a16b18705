import { signal } from "@preact/signals";
import { useState } from "preact/hooks";
import { Button } from "../controls/Button";
import { Icon } from "../controls/Icon";
import { Tabs } from "../controls/Tabs";
import { chooseAndImport } from "../shell/importing";
import { itemsOf, library } from "../state/server";
import { ItemCard } from "./ItemCard";
import { createItem } from "./ItemEditor";
import "./library.css";

const SEARCH_FROM_ITEMS = 7;
const PAGE_ITEMS = 60;

const SHELVES = {
  Characters: {
    kind: "character",
    icon: "chat",
    about: "A character is someone to chat with. Import a card, as PNG or JSON, or write your own.",
  },
  Personas: { kind: "persona", icon: "user", about: "A persona tells the model who you are, and what to call you." },
  Lorebooks: {
    kind: "lorebook",
    icon: "book",
    about: "A lorebook holds facts about a world. Each joins the prompt only when the story mentions it.",
  },
} as const;
type ShelfName = keyof typeof SHELVES;

const chosen = signal<ShelfName>("Characters");

export function Library() {
  return (
    <div class="library">
      <div class="column">
        <Tabs
          label="Library"
          tabs={Object.keys(SHELVES) as ShelfName[]}
          chosen={chosen.value}
          onChoose={(name) => (chosen.value = name)}
        >
          {library.value && <Shelf key={chosen.value} name={chosen.value} />}
        </Tabs>
      </div>
    </div>
  );
}

function Shelf({ name }: { name: ShelfName }) {
  const { kind, icon, about } = SHELVES[name];
  const [query, setQuery] = useState("");
  const [most, setMost] = useState(PAGE_ITEMS);
  const items = itemsOf(kind);
  const found = items.filter((item) =>
    `${item.name}\n${item.summary}`.toLowerCase().includes(query.trim().toLowerCase()),
  );
  const actions = (
    <>
      <Button icon="upload" onClick={() => chooseAndImport()}>
        Import
      </Button>
      <Button kind="primary" icon="plus" onClick={() => createItem(kind)}>
        New {kind}
      </Button>
    </>
  );

  if (items.length === 0) {
    return (
      <div class="shelf-empty">
        <Icon name={icon} />
        <h2>No {name.toLowerCase()} yet</h2>
        <p>{about}</p>
        <div class="row">{actions}</div>
      </div>
    );
  }
  return (
    <div class="stack">
      <div class="row list-tools">
        {items.length >= SEARCH_FROM_ITEMS || query ? (
          <input
            class="input"
            type="search"
            aria-label={`Search ${name.toLowerCase()}`}
            placeholder={`Search ${name.toLowerCase()}`}
            value={query}
            onInput={(event) => setQuery(event.currentTarget.value)}
          />
        ) : (
          <p />
        )}
        {actions}
      </div>
      {found.length === 0 && <p class="help">No {kind} has those words.</p>}
      <ul class="shelf">
        {found.slice(0, most).map((item) => (
          <ItemCard key={item.id} item={item} />
        ))}
      </ul>
      {found.length > most && <Button onClick={() => setMost(most + PAGE_ITEMS)}>Show more</Button>}
    </div>
  );
}
