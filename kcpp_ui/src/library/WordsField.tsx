import { useState } from "preact/hooks";
import { TextField } from "../controls/fields";

// A /pattern/ may hold commas of its own.
const WORD = /\s*(\/(?:\\.|[^/\\])+\/[a-z]*(?=\s*(?:[,，、]|$))|[^,，、]+)/g;

function wordsOf(text: string): string[] {
  return [...text.matchAll(WORD)].map((match) => (match[1] ?? "").trim()).filter(Boolean);
}

interface Props {
  label: string;
  help?: string;
  value: string[];
  onInput: (words: string[]) => void;
}

/** A list, typed with commas between its words. */
export function WordsField({ value, onInput, ...look }: Props) {
  const [typed, setTyped] = useState("");
  const isAsTyped = wordsOf(typed).join("\n") === value.join("\n");
  function type(text: string) {
    setTyped(text);
    onInput(wordsOf(text));
  }
  return <TextField {...look} value={isAsTyped ? typed : value.join(", ")} onInput={type} />;
}
