import type { Text } from "@codemirror/state";

// In Chinese and Japanese each character counts, as is usual.
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[\p{L}\p{N}][^\s\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]*/gu;

// A text is a tree of whole lines, and an edit keeps most of its parts.
const counted = new WeakMap<Text, number>();

export function wordsIn(text: Text): number {
  const words =
    counted.get(text) ??
    text.children?.reduce((sum, child) => sum + wordsIn(child), 0) ??
    text.toString().match(WORD)?.length ??
    0;
  counted.set(text, words);
  return words;
}
