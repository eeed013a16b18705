import { useState } from "preact/hooks";
import type { Control } from "../api/types";
import { IconButton } from "../controls/Button";
import { NumberField, Switch, TextArea } from "../controls/fields";
import type { StorySampler } from "./use-sampler";

interface Props {
  control: Control;
  sampler: StorySampler;
}

export function SamplerControl({ control, sampler }: Props) {
  const { label, type } = control;
  function reset(event: MouseEvent) {
    (event.currentTarget as Element).parentElement?.querySelector<HTMLElement>("input, textarea")?.focus();
    sampler.reset(control);
  }
  return (
    <div class={`sampler-control for-${type}`}>
      <Field control={control} sampler={sampler} />
      {sampler.isChanged(control) && <IconButton icon="undo" label={`Reset ${label}`} onClick={reset} />}
    </div>
  );
}

function Field({ control, sampler }: Props) {
  const { label, help, type, min = -(2 ** 31), max, slider } = control;
  const value = sampler.get(control);
  const common = { label, help: help.replaceAll("`", ""), onInput: (next: unknown) => sampler.set(control, next) };
  switch (type) {
    case "boolean":
      return <Switch {...common} value={value === true} />;
    case "text":
      return <TextArea {...common} rows={2} value={String(value ?? "")} />;
    case "texts":
      return <Written {...common} value={value ?? []} notation={LINES} />;
    case "json":
      return <Written {...common} value={value} notation={JSON_TEXT} />;
    default:
      return (
        <NumberField
          {...common}
          value={Number(value)}
          min={min}
          max={max}
          step={slider?.step ?? (type === "integer" ? 1 : 0.01)}
          isWhole={type === "integer"}
          slider={slider && [slider.min, slider.max]}
        />
      );
  }
}

interface Notation {
  hint: string;
  write: (value: unknown) => string;
  /** Throws for a text that is not valid. */
  read: (text: string) => unknown;
}

const LINES: Notation = {
  hint: "One on each line; write \\n for a line break.",
  write: (value) =>
    [value]
      .flat()
      .map((each) => String(each).replaceAll("\\", "\\\\").replaceAll("\n", "\\n"))
      .join("\n"),
  read: (text) =>
    text
      .split("\n")
      .filter(Boolean)
      .map((line) => line.replace(/\\([\\n])/g, (_, escaped) => (escaped === "n" ? "\n" : "\\"))),
};

const JSON_TEXT: Notation = {
  hint: "Written as JSON.",
  write: (value) => JSON.stringify(value ?? null),
  read: JSON.parse,
};

interface WrittenProps {
  label: string;
  help: string;
  value: unknown;
  notation: Notation;
  onInput: (value: unknown) => void;
}

/** What is typed stays as it is for as long as the value is the one that it left. */
function Written({ label, help, value, notation, onInput }: WrittenProps) {
  const [typed, setTyped] = useState<{ text: string; leaves: string; isValid: boolean } | null>(null);
  const written = notation.write(value);
  const shown = typed?.leaves === written ? typed : { text: written, isValid: true };

  function type(text: string) {
    try {
      const next = notation.read(text);
      setTyped({ text, leaves: notation.write(next), isValid: true });
      onInput(next);
    } catch {
      setTyped({ text, leaves: written, isValid: false });
    }
  }

  return (
    <>
      <TextArea label={label} help={`${help} ${notation.hint}`} rows={2} value={shown.text} onInput={type} />
      {!shown.isValid && (
        <p class="help invalid" role="status">
          This is not valid JSON, so {written} still applies.
        </p>
      )}
    </>
  );
}
