import { useState } from "preact/hooks";
import { Button, IconButton } from "../controls/Button";
import { TextArea, TextField } from "../controls/fields";
import { Tabs } from "../controls/Tabs";
import { BookForm } from "./BookForm";
import { binder } from "./binder";
import { BLANK_BOOK, type Character } from "./shapes";
import { WordsField } from "./WordsField";

const TABS = ["Profile", "Greetings", "Lore", "Prompts", "Credits"] as const;

interface Props {
  character: Character;
  onChange: (character: Character) => void;
}

export function CharacterForm({ character, onChange }: Props) {
  const [tab, setTab] = useState<(typeof TABS)[number]>("Profile");
  const bind = binder(character, onChange);
  return (
    <div>
      <Tabs label="Parts of the card" tabs={TABS} chosen={tab} onChoose={setTab}>
        {tab === "Profile" && (
          <div class="stack">
            <TextArea
              label="Description"
              rows={8}
              help="In every field, {{char}} stands for the character's name and {{user}} for yours."
              {...bind("description")}
            />
            <TextArea label="Personality" {...bind("personality")} />
            <TextArea label="Scenario" {...bind("scenario")} />
            <TextField label="Nickname" help="If set, {{char}} stands for this." {...bind("nickname")} />
          </div>
        )}
        {tab === "Greetings" && <Greetings character={character} onChange={onChange} />}
        {tab === "Lore" && <BookForm book={character.book ?? BLANK_BOOK} onChange={bind("book").onInput} />}
        {tab === "Prompts" && (
          <div class="stack">
            <TextArea
              label="Example dialogue"
              rows={7}
              help="Begin each example with <START>."
              {...bind("mes_example")}
            />
            <TextArea
              label="System prompt"
              help="Used in chats that have none of their own."
              {...bind("system_prompt")}
            />
            <TextArea
              label="Closing instructions"
              help="These follow the latest message."
              {...bind("post_history_instructions")}
            />
          </div>
        )}
        {tab === "Credits" && (
          <div class="stack">
            <p class="help">The model sees none of this.</p>
            <div class="field-pair">
              <TextField label="Creator" {...bind("creator")} />
              <TextField label="Version" {...bind("character_version")} />
            </div>
            <WordsField label="Tags" help="Separate them with commas." {...bind("tags")} />
            <TextArea label="Creator's notes" rows={6} {...bind("creator_notes")} />
          </div>
        )}
      </Tabs>
    </div>
  );
}

function Greetings({ character, onChange }: Props) {
  const bind = binder(character, onChange);
  const { value: others, onInput: setOthers } = bind("alternate_greetings");
  return (
    <div class="stack">
      <TextArea label="Greeting" rows={6} help="The character's first message in a new chat." {...bind("first_mes")} />
      {others.map((greeting, place) => (
        <div key={place} class="greeting">
          <TextArea
            label={`Alternate greeting ${place + 1}`}
            rows={4}
            value={greeting}
            onInput={(text) => setOthers(others.with(place, text))}
          />
          <IconButton
            icon="trash"
            label={`Remove alternate greeting ${place + 1}`}
            onClick={() => setOthers(others.filter((_, other) => other !== place))}
          />
        </div>
      ))}
      <div class="row">
        <Button icon="plus" onClick={() => setOthers([...others, ""])}>
          Add a greeting
        </Button>
        <p class="help">In a chat, the arrows under the first message move between them.</p>
      </div>
    </div>
  );
}
