import { NumberField, Section, Select, Switch, TextArea, TextField } from "../controls/fields";
import { binder } from "./binder";
import type { Entry } from "./shapes";
import { WordsField } from "./WordsField";

const LOGICS = [
  ["any", "Any of them appears too"],
  ["all", "All of them appear too"],
  ["none", "None of them appears"],
  ["not_all", "Not all of them appear"],
] as const;

const POSITIONS = [
  ["before_character", "Before the character"],
  ["after_character", "After the character"],
  ["depth", "At a depth in the text"],
] as const;

export function EntryForm({ entry, onChange }: { entry: Entry; onChange: (entry: Entry) => void }) {
  const bind = binder(entry, onChange);
  return (
    <div class="stack">
      <TextField label="Title" placeholder="For you alone; the model does not see it" {...bind("name")} />
      <TextArea label="Text" rows={5} placeholder="What the model should know" {...bind("content")} />
      <Switch label="Always included" help="It then needs no key." {...bind("constant")} />
      {!entry.constant && (
        <WordsField
          label="Keys"
          help="The entry joins the prompt when one of these appears in the latest text. Separate them with commas; /this/i is a pattern."
          {...bind("keys")}
        />
      )}
      {!entry.constant && (
        <Section title="Conditions" startsOpen={entry.secondary_keys.length + entry.veto_keys.length > 0}>
          <div class="field-pair">
            <WordsField label="Secondary keys" {...bind("secondary_keys")} />
            <Select label="Include when" options={LOGICS} {...bind("logic")} />
          </div>
          <WordsField label="Never when one of these appears" {...bind("veto_keys")} />
          <Switch label="Match whole words" {...bind("whole_words")} />
          <Switch label="Match upper and lower case" {...bind("case_sensitive")} />
          <NumberField label="Chance in percent" min={0} max={100} {...bind("probability")} />
          <OptionalNumber
            label="Its own search depth"
            unit="Messages or paragraphs"
            usual={4}
            {...bind("scan_depth")}
          />
        </Section>
      )}
      <Section title="Placement" note={`Order ${entry.order}`}>
        <NumberField
          label="Order"
          help="A higher number stands later in the prompt, and is kept first when the budget is short."
          min={-(2 ** 31)}
          {...bind("order")}
        />
        <Select label="Position" options={POSITIONS} {...bind("position")} />
        {entry.position === "depth" && (
          <NumberField label="Depth" help="Messages or paragraphs before the end." min={0} {...bind("depth")} />
        )}
      </Section>
    </div>
  );
}

interface OptionalProps {
  label: string;
  unit: string;
  usual: number;
  value: number | null;
  onInput: (value: number | null) => void;
}

/** A number that, while it is switched off, is the story's. */
export function OptionalNumber({ label, unit, usual, value, onInput }: OptionalProps) {
  return (
    <>
      <Switch label={label} value={value !== null} onInput={(isOn) => onInput(isOn ? usual : null)} />
      {value !== null && <NumberField label={unit} min={0} value={value} onInput={onInput} />}
    </>
  );
}
