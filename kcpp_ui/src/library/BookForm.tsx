import { useState } from "preact/hooks";
import { Button } from "../controls/Button";
import { Section, Switch } from "../controls/fields";
import { Icon } from "../controls/Icon";
import { Menu } from "../controls/Menu";
import { count } from "../util/words";
import { binder } from "./binder";
import { EntryForm, OptionalNumber } from "./EntryForm";
import { BLANK_ENTRY, type Entry, type Lorebook } from "./shapes";

const SEARCH_FROM_ENTRIES = 8;
const PAGE_ENTRIES = 100;

const titleOf = (entry: Entry) => entry.name || entry.keys[0] || "Untitled";

export function BookForm({ book, onChange }: { book: Lorebook; onChange: (book: Lorebook) => void }) {
  const [open, setOpen] = useState<number | null>(null);
  const [query, setQuery] = useState("");
  const [most, setMost] = useState(PAGE_ENTRIES);
  const [removed, setRemoved] = useState<{ place: number; entry: Entry } | null>(null);
  const bind = binder(book, onChange);
  const { entries } = book;

  function splice(place: number, remove: number, ...added: Entry[]) {
    onChange({ ...book, entries: [...entries.slice(0, place), ...added, ...entries.slice(place + remove)] });
  }

  function insert(place: number, entry: Entry) {
    splice(place, 0, entry);
    setOpen(place);
  }

  function remove(place: number, entry: Entry) {
    splice(place, 1);
    setOpen(null);
    setRemoved({ place, entry });
  }

  const wanted = query.trim().toLowerCase();
  const matches = (entry: Entry) =>
    [entry.name, entry.content, ...entry.keys].join("\n").toLowerCase().includes(wanted);
  const found = [...entries.entries()].filter(([place, entry]) => place === open || !wanted || matches(entry));

  return (
    <div class="stack">
      <div class="row list-tools">
        {entries.length >= SEARCH_FROM_ENTRIES || query ? (
          <input
            class="input"
            type="search"
            aria-label="Search the entries"
            placeholder={`Search ${count(entries.length, "entry", "entries")}`}
            value={query}
            onInput={(event) => setQuery(event.currentTarget.value)}
          />
        ) : (
          <p class="help">An entry joins the prompt when the story mentions one of its keys.</p>
        )}
        <Button icon="plus" onClick={() => insert(0, BLANK_ENTRY)}>
          Add entry
        </Button>
      </div>
      {removed && (
        <div class="row list-tools" role="status">
          <p class="help">Removed “{titleOf(removed.entry)}”.</p>
          <Button
            kind="quiet"
            icon="undo"
            onClick={() => {
              insert(removed.place, removed.entry);
              setRemoved(null);
            }}
          >
            Undo
          </Button>
        </div>
      )}
      {found.length > 0 && (
        <ul class="entries">
          {found
            .filter(([place], rank) => rank < most || place === open)
            .map(([place, entry]) => (
              <li key={place} class={entry.enabled ? "" : "off"}>
                <div class="entry-head">
                  <button
                    type="button"
                    aria-expanded={place === open}
                    onClick={() => setOpen(place === open ? null : place)}
                  >
                    <Icon name="chevron" />
                    <b class="ellipsis">{titleOf(entry)}</b>
                    <small class="ellipsis">{entry.constant ? "Always" : entry.keys.join(", ") || "No keys yet"}</small>
                  </button>
                  <input
                    class="switch"
                    type="checkbox"
                    aria-label={`Use ${titleOf(entry)}`}
                    checked={entry.enabled}
                    onChange={() => splice(place, 1, { ...entry, enabled: !entry.enabled })}
                  />
                  <Menu
                    label={`Actions for ${titleOf(entry)}`}
                    items={() => [
                      { label: "Duplicate", icon: "copy", onSelect: () => insert(place + 1, entry) },
                      { label: "Remove", icon: "trash", isDanger: true, onSelect: () => remove(place, entry) },
                    ]}
                  />
                </div>
                {place === open && (
                  <EntryForm key={entries.length} entry={entry} onChange={(changed) => splice(place, 1, changed)} />
                )}
              </li>
            ))}
        </ul>
      )}
      {found.length > most && <Button onClick={() => setMost(most + PAGE_ENTRIES)}>Show more</Button>}
      {wanted && !found.length && <p class="help">No entry has those words.</p>}
      <Section title="Budget and search">
        <OptionalNumber label="A budget for this book" unit="Tokens" usual={512} {...bind("token_budget")} />
        <OptionalNumber
          label="A search depth for this book"
          unit="Messages or paragraphs"
          usual={4}
          {...bind("scan_depth")}
        />
        <Switch
          label="Entries can bring in others"
          help="Their text is searched for keys too."
          {...bind("recursive")}
        />
      </Section>
    </div>
  );
}
