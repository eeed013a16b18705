import type { StoryFields } from "../api/types";
import { Button, IconButton } from "../controls/Button";
import { NumberField, Section, Select, Switch, TextArea } from "../controls/fields";
import { toastError } from "../controls/toast";
import { startWith } from "../state/navigation";
import { choicesOf, itemWithId } from "../state/server";
import type { Story } from "../state/story";
import { count } from "../util/words";
import { ContextBar } from "./ContextBar";
import { showPrompt } from "./ContextMeter";
import { createItem, editItem } from "./ItemEditor";
import { previewOf } from "./preview";
import "./library.css";

const LORE_PLACES = [
  ["end", "Near the end (faster)"],
  ["as_written", "Where each entry says"],
] as const;

function fieldOf<Name extends keyof StoryFields>(story: Story, name: Name) {
  return { value: story.get(name), onInput: (value: StoryFields[Name]) => story.set({ [name]: value }) };
}

/** A story goes on using an item that was deleted from the library, until it is taken out here. */
const unitOf = (story: Story) => (story.kind === "chat" ? "Messages" : "Paragraphs");

/** All that the model is told besides the text itself. */
export function ContextPanel({ story }: { story: Story }) {
  const books = story.get("lorebooks").length;
  const people = [story.get("character"), story.get("persona")].flatMap((id) => itemWithId(id)?.name ?? []);
  return (
    <div class="stack">
      <Usage story={story} />
      <TextArea
        label="Memory"
        rows={4}
        help="Stays at the top of the prompt, however long the text grows."
        {...fieldOf(story, "memory")}
      />
      <TextArea
        label="Author's note"
        rows={2}
        help="Stands near the end, where it steers the most."
        {...fieldOf(story, "note")}
      />
      {story.get("note") && (
        <NumberField
          label="Depth of the note"
          help={`${unitOf(story)} before the end.`}
          min={0}
          {...fieldOf(story, "note_depth")}
        />
      )}
      <Section title="Character and persona" note={people.length ? people[0] : undefined}>
        <Person story={story} kind="character" label="Character" />
        <Person story={story} kind="persona" label="Your persona" />
      </Section>
      <Section title="Lorebooks" note={books ? `${books} in use` : undefined}>
        <Lore story={story} />
      </Section>
      <Section title="Advanced">
        <Switch
          label="Keep token probabilities"
          help="For tinting new replies and picking other tokens."
          {...fieldOf(story, "scores")}
        />
        {story.kind !== "chat" && (
          <>
            <Switch
              label="Use the instruct template"
              help="Asks the model to go on with the text. Some chat models need that."
              {...fieldOf(story, "instruct")}
            />
            <Switch
              label="Show what follows the marker"
              help="For models that were trained to fill in the middle."
              {...fieldOf(story, "fill_in")}
            />
          </>
        )}
      </Section>
    </div>
  );
}

function Usage({ story }: { story: Story }) {
  const preview = previewOf(story).value;
  if (!preview) return null;
  return (
    <div class="context-usage">
      <div class="row list-tools">
        <p>
          {preview.tokens.toLocaleString("en")} of {count(preview.context, "token")}
        </p>
        <Button onClick={() => showPrompt(story)}>See the prompt</Button>
      </div>
      <ContextBar preview={preview} kind={story.kind} />
    </div>
  );
}

function Person({ story, kind, label }: { story: Story; kind: "character" | "persona"; label: string }) {
  const item = itemWithId(story.get(kind));
  const options = choicesOf(kind, [story.get(kind) ?? []].flat()).map(({ id, name }) => [id, name] as const);

  function choose(id: string | null) {
    // A chat that begins with a character begins with its greetings.
    if (id && kind === "character" && !story.isStored.peek())
      startWith(story.kind, { character: id }).catch(toastError);
    else story.set({ [kind]: id });
  }

  return (
    <div class="item-choice">
      <Select
        label={label}
        value={story.get(kind) ?? ""}
        options={[["", "None"], ...options]}
        onInput={(id) => choose(id || null)}
      />
      {item && <IconButton icon="edit" label={`Edit ${item.name}`} onClick={() => editItem(item.id)} />}
      <IconButton icon="plus" label={`New ${kind}`} onClick={() => createItem(kind).then((id) => id && choose(id))} />
    </div>
  );
}

function Lore({ story }: { story: Story }) {
  const entries = previewOf(story).value?.lore ?? [];
  function setUsed(id: string, isUsed: boolean) {
    const others = story.get("lorebooks").filter((other) => other !== id);
    story.set({ lorebooks: isUsed ? [...others, id] : others });
  }
  return (
    <>
      <div class="book-choices">
        {choicesOf("lorebook", story.get("lorebooks")).map(({ id, name }) => (
          <div key={id} class="item-choice">
            <Switch
              label={name}
              value={story.get("lorebooks").includes(id)}
              onInput={(isUsed) => setUsed(id, isUsed)}
            />
            <IconButton icon="edit" label={`Edit ${name}`} disabled={!itemWithId(id)} onClick={() => editItem(id)} />
          </div>
        ))}
        <Button icon="plus" onClick={() => createItem("lorebook").then((id) => id && setUsed(id, true))}>
          New lorebook
        </Button>
      </div>
      {entries.length > 0 && (
        <ul class="lore-now" aria-label="Entries that apply now">
          {entries.map(({ name, key, tokens, included }, place) => (
            <li key={place}>
              <b class="ellipsis">{name || key || "Untitled"}</b>
              <span class="ellipsis">{key ? `by “${key}”` : "always"}</span>
              <span class={included ? "" : "over"}>{included ? count(tokens, "token") : "over budget"}</span>
            </li>
          ))}
        </ul>
      )}
      <NumberField
        label="Token budget"
        help="For all entries together. 0 is a quarter of the context."
        min={0}
        {...fieldOf(story, "lore_budget")}
      />
      <NumberField
        label="Search depth"
        help={`${unitOf(story)} searched for keys, from the end. 0 is all.`}
        min={0}
        {...fieldOf(story, "lore_scan_depth")}
      />
      <Select
        label="Put entries"
        help="Near the end, a new entry does not make the model read everything again."
        options={LORE_PLACES}
        {...fieldOf(story, "lore_place")}
      />
    </>
  );
}
