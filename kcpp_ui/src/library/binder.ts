/** Gives, for one key of a record, the `value` and `onInput` that a field wants. */
export function binder<Data>(data: Data, onChange: (data: Data) => void) {
  return <Key extends keyof Data>(key: Key) => ({
    value: data[key],
    onInput: (value: Data[Key]) => onChange({ ...data, [key]: value }),
  });
}
