import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import { Icon } from "./Icon";

interface Labelled {
  label: string;
  /** A line under the control. */
  help?: string;
}

function useLabel({ help }: Labelled) {
  const id = useId();
  return {
    id,
    control: { id, "aria-describedby": help ? `${id}-help` : undefined },
    help: help && (
      <p id={`${id}-help`} class="help">
        {help}
      </p>
    ),
  };
}

interface TextProps extends Labelled {
  value: string;
  onInput: (value: string) => void;
  placeholder?: string;
  /** In a dialog. */
  autofocus?: boolean;
}

export function TextField(props: TextProps & { isSecret?: boolean }) {
  const { id, control, help } = useLabel(props);
  const type = props.isSecret ? ({ type: "password" } as const) : ({ type: "text" } as const);
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      <input
        {...control}
        {...type}
        class="input"
        dir="auto"
        autocomplete="off"
        value={props.value}
        placeholder={props.placeholder}
        data-autofocus={props.autofocus}
        onFocus={(event) => props.autofocus && event.currentTarget.select()}
        onInput={(event) => props.onInput(event.currentTarget.value)}
      />
      {help}
    </div>
  );
}

export function TextArea(props: TextProps & { rows?: number }) {
  const { id, control, help } = useLabel(props);
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      <textarea
        {...control}
        class="input"
        dir="auto"
        rows={props.rows ?? 3}
        value={props.value}
        placeholder={props.placeholder}
        data-autofocus={props.autofocus}
        onInput={(event) => props.onInput(event.currentTarget.value)}
      />
      {help}
    </div>
  );
}

interface NumberProps extends Labelled {
  value: number;
  onInput: (value: number) => void;
  min: number;
  max?: number;
  /** The slider's; 1 by default. */
  step?: number;
  /** By default, whether `step` is whole. */
  isWhole?: boolean;
  /** Adds a slider over the useful part of the range. */
  slider?: [from: number, to: number];
}

/** `onInput` gets only numbers in range. What is typed is left alone until the box loses the focus. */
export function NumberField(props: NumberProps) {
  const { label, value, onInput, min, max = 2 ** 31 - 1, step = 1, isWhole = step >= 1, slider } = props;
  const { id, control, help } = useLabel(props);
  const [typed, setTyped] = useState<string | null>(null);

  function type({ value: text, valueAsNumber: number }: HTMLInputElement) {
    setTyped(text);
    if (Number.isFinite(number)) onInput(Math.min(max, Math.max(min, isWhole ? Math.round(number) : number)));
  }

  return (
    <div class="field">
      <div class="field-line">
        <label for={id}>{label}</label>
        <input
          {...control}
          class="input number"
          type="number"
          step={isWhole ? 1 : "any"}
          value={typed ?? value}
          onInput={(event) => type(event.currentTarget)}
          onBlur={() => setTyped(null)}
        />
      </div>
      {slider && (
        <input
          type="range"
          aria-label={`${label} slider`}
          min={slider[0]}
          max={slider[1]}
          step={step}
          value={value}
          onInput={(event) => onInput(event.currentTarget.valueAsNumber)}
        />
      )}
      {help}
    </div>
  );
}

export function Switch(props: Labelled & { value: boolean; onInput: (value: boolean) => void }) {
  const { id, control, help } = useLabel(props);
  return (
    <div class="field">
      <div class="field-line">
        <label for={id}>{props.label}</label>
        <input
          {...control}
          class="switch"
          type="checkbox"
          role="switch"
          aria-checked={props.value}
          checked={props.value}
          onChange={(event) => props.onInput(event.currentTarget.checked)}
        />
      </div>
      {help}
    </div>
  );
}

interface SelectProps<Value> extends Labelled {
  value: Value;
  options: readonly (readonly [value: Value, label: string])[];
  onInput: (value: Value) => void;
  disabled?: boolean;
}

export function Select<Value extends string>(props: SelectProps<Value>) {
  const { id, control, help } = useLabel(props);
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      <div class="select">
        <select
          {...control}
          class="input"
          value={props.value}
          disabled={props.disabled}
          onChange={(event) => props.onInput(event.currentTarget.value as Value)}
        >
          {props.options.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
        <Icon name="chevronDown" />
      </div>
      {help}
    </div>
  );
}

interface SectionProps {
  title: string;
  /** Shown beside the title, so that it is seen while the section is folded. */
  note?: string;
  startsOpen?: boolean;
  children: ComponentChildren;
}

/** A group of controls that folds away. */
export function Section({ title, note, startsOpen = false, children }: SectionProps) {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <div class="section">
      <button type="button" class="section-title" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <span>{title}</span>
        {note && <small>{note}</small>}
        <Icon name="chevron" />
      </button>
      {isOpen && <div class="stack">{children}</div>}
    </div>
  );
}
