// What the main view shows. The address holds it, so that reloading, Back and "open in a new tab" work.
import { batch, computed, effect, signal } from "@preact/signals";
import { api, CLIENT, newId } from "../api/http";
import type { Kind, Opened, StoryEvent, StoryFields } from "../api/types";
import { connectionFailure, follow } from "./connection";
import { firstFields } from "./fields";
import { controls, preferences } from "./server";
import { Story } from "./story";

export type View = { name: "story"; story: Story } | { name: "opening"; id: string } | { name: "library" };

export const view = signal<View>({ name: "library" });
export const openStory = computed(() => (view.value.name === "story" ? view.value.story : null));
/** The open story, and those that were left with changes that are not saved yet. */
export const heldStories = signal<readonly Story[]>([]);
/** A node that the view should bring into sight. The view sets this back to null. */
export const soughtNode = signal<string | null>(null);

export const LIBRARY_ADDRESS = "#/library";
export const addressOf = (id: string) => `#/story/${id}`;

let stopWatching = () => {};
const begunHere = new WeakSet<Story>();
const dropped = new Set<string>();

export function go(address: string): void {
  if (location.hash !== address) history.pushState(null, "", address);
  showAddress();
}

/** Nothing is stored until the first change. */
export function startNew(kind: Kind): void {
  go(`#/new/${kind}`);
}

/** Stores a story and opens it. A chat with a character begins with its greetings. */
export async function startWith(kind: Kind, set: Partial<StoryFields>): Promise<void> {
  const id = newId();
  await api("PUT", `stories/${id}`, { client: CLIENT, kind, set });
  go(addressOf(id));
}

function showAddress(): void {
  const [, page, name = ""] = location.hash.split("/");
  if (page === "story" && openStory.peek()?.id === name) return;
  stopWatching();
  leave(openStory.peek());
  if (page === "library") {
    view.value = { name: "library" };
    follow(null, () => {});
  } else if (page === "story" && name && !dropped.has(name)) {
    showStored(name);
  } else {
    showNew(name === "story" || name === "adventure" ? name : "chat");
  }
}

function showStored(id: string): void {
  let story = heldStories.peek().find((each) => each.id === id);
  if (story) show(story);
  else view.value = { name: "opening", id };
  follow(id, (event: StoryEvent) => {
    if (!story && event.type === "opened") {
      story = new Story(id, event.story.kind, true);
      show(story);
    }
    story?.receive(event);
  });
}

function showNew(kind: Kind): void {
  const story = new Story(newId(), kind, false);
  begunHere.add(story);
  show(story);
  follow(null, () => {});
  const stopDefaults = preferences.subscribe((all) => {
    const sampler = { ...firstFields(kind).sampler, ...all?.new_story?.sampler };
    const onlyForChats = kind === "chat" ? {} : { system_prompt: "" };
    if (story.touched.size === 0) story.show({ set: { ...all?.new_story, ...onlyForChats, sampler } });
  });
  const stopWaiting = story.isStored.subscribe((isStored) => {
    if (!isStored) return;
    stopDefaults();
    history.replaceState(null, "", addressOf(story.id));
    follow(story.id, (event) => story.receive(event));
  });
  stopWatching = () => {
    stopDefaults();
    stopWaiting();
  };
}

function show(story: Story): void {
  batch(() => {
    if (!heldStories.peek().includes(story)) heldStories.value = [...heldStories.peek(), story];
    view.value = { name: "story", story };
  });
}

async function leave(story: Story | null): Promise<void> {
  if (!story) return;
  await story.save();
  if (story === openStory.peek()) return;
  heldStories.value = heldStories.peek().filter((each) => each !== story);
  // If that fails, an empty entry stays in the list.
  await dropIfBlank(story).catch(() => {});
}

/** Typing and deleting a few letters must not leave an empty chat behind. */
async function dropIfBlank(story: Story): Promise<void> {
  const wasOnlyDrafted = [...story.touched].every((name) => name.startsWith("draft"));
  if (!begunHere.has(story) || !story.isStored.peek() || !wasOnlyDrafted) return;
  const { story: stored, nodes } = await api<Opened>("GET", `stories/${story.id}`);
  const fields = [stored.title, stored.draft.trim(), stored.draft_files];
  if (nodes.length > 0 || fields.some((field) => field.length > 0) || openStory.peek()?.id === story.id) return;
  dropped.add(story.id);
  await api("PATCH", `stories/${story.id}`, { client: CLIENT, rev: stored.rev, set: { deleted: true } });
}

export function startNavigation(): void {
  showAddress();
  window.addEventListener("popstate", showAddress);

  const saveAll = () => {
    for (const story of heldStories.peek()) story.save();
  };
  document.addEventListener("visibilitychange", saveAll);
  window.addEventListener("pagehide", saveAll);
  window.addEventListener("beforeunload", (event) => {
    saveAll();
    const isConnected = !connectionFailure.peek();
    if (heldStories.peek().some((story) => story.wouldLoseChanges(isConnected))) event.preventDefault();
  });
  // A reply may have come from another model than the one that the page has heard of.
  effect(() => {
    if (openStory.value?.isWriting.value) return () => void controls.refresh();
    return undefined;
  });
  effect(() => {
    const title = openStory.value?.get("title");
    document.title = title ? `${title} · kcpp` : "kcpp";
  });
}
