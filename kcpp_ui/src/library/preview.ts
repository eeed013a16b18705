// The prompt that the next reply would get, as the server assembles it.
import { effect, type Signal, signal } from "@preact/signals";
import { api } from "../api/http";
import type { Stats } from "../api/types";
import { library, model } from "../state/server";
import type { Story } from "../state/story";

const SETTLE_MS = 700;

export interface PromptSection {
  kind:
    | "template"
    | "system"
    | "character"
    | "persona"
    | "memory"
    | "examples"
    | "lore"
    | "history"
    | "note"
    | "instructions";
  label: string;
  text: string;
  tokens: number;
  /** Of its tokens, those that the story's last prompt and reply began with too. */
  reused: number;
}

export interface Preview {
  context: number;
  /** For the reply. */
  reserved: number;
  tokens: number;
  sections: PromptSection[];
  /** A chat's oldest message in context, or an offset in a story's text; and how much lies before it. */
  oldest: { node: string | null; offset: number; dropped: number };
  /** `key` is the one that matched, and empty for a constant entry. */
  lore: { book: string; name: string; tokens: number; key: string; included: boolean }[];
  last: Stats | null;
}

/** The open story's marker. */
export const writingPlace = signal<number | null>(null);

const previews = new WeakMap<Story, Signal<Preview | null>>();

/** Without the sections' text. It is kept fresh while `watchPreview` runs. */
export function previewOf(story: Story): Signal<Preview | null> {
  const preview = previews.get(story) ?? signal(null);
  previews.set(story, preview);
  return preview;
}

export function fetchPreview(story: Story, text: boolean): Promise<Preview> {
  const next = story.kind === "chat" ? { draft: story.get("draft") } : { at: writingPlace.peek() ?? undefined };
  return api("POST", `stories/${story.id}/prompt`, { text, ...next });
}

/** Returns the way to stop. */
export function watchPreview(story: Story): () => void {
  const preview = previewOf(story);
  let wait = 0;
  return effect(() => {
    for (const cause of [story.rev, library, writingPlace]) cause.value;
    if (!model.value) preview.value = null;
    if (!model.value || !story.isStored.value || story.isWriting.value) return undefined;
    let isWanted = true;
    const timer = window.setTimeout(async () => {
      wait = SETTLE_MS;
      // The reason for a failure shows in the prompt's view, and when a reply is asked for.
      const answer = await fetchPreview(story, false).catch(() => null);
      if (isWanted) preview.value = answer;
    }, wait);
    return () => {
      isWanted = false;
      window.clearTimeout(timer);
    };
  });
}
