// What the server holds besides the open story. The event stream says when to fetch each again.
import { computed, signal } from "@preact/signals";
import { api, CLIENT } from "../api/http";
import type { Controls, Item, ItemKind, ItemSummary, StoryFields, StorySummary } from "../api/types";
import { toast, toastError } from "../controls/toast";

export interface Preferences {
  new_story?: Partial<StoryFields>;
  [name: string]: unknown;
}

/** `value` is undefined until the first answer. */
function fetched<Answer, Value>(path: string, pick: (answer: Answer) => Value) {
  const value = signal<Value | undefined>();
  let asked = 0;
  let shown = 0;
  async function refresh(): Promise<void> {
    const turn = ++asked;
    // A failure shows as a lost connection, whose return fetches everything again.
    const answer = await api<Answer>("GET", path).catch(() => null);
    if (!answer || turn < shown) return;
    shown = turn;
    value.value = pick(answer);
  }
  return Object.assign(value, { refresh });
}

export const stories = fetched("stories", (answer: { stories: StorySummary[] }) => answer.stories);
export const library = fetched("library", (answer: { items: ItemSummary[] }) => answer.items);
export const controls = fetched("controls", (answer: Controls) => answer);
export const preferences = fetched("preferences", (answer: { preferences: Preferences }) => answer.preferences);
export const model = computed(() => controls.value?.model);

export function itemsOf(kind: ItemKind): ItemSummary[] {
  return library.value?.filter((item) => item.kind === kind) ?? [];
}

export function itemWithId(id: string | null): ItemSummary | undefined {
  return id ? library.value?.find((item) => item.id === id) : undefined;
}

/** With the deleted ones that are among `used`, which still apply until they are switched off. */
export function choicesOf(kind: ItemKind, used: string[]): { id: string; name: string }[] {
  const deleted = library.value ? used.filter((id) => !itemWithId(id)) : [];
  return [...itemsOf(kind), ...deleted.map((id) => ({ id, name: `A deleted ${kind.replace("_", " ")}` }))];
}

export function fetchItem<Data>(id: string): Promise<Item<Data>> {
  return api("GET", `library/${id}`);
}

/** `rev` is 0 for a new item. Throws a `ServerError` with a `conflict` if another tab has saved since. */
export async function saveItem<Data>(
  item: Pick<Item<Data>, "id" | "rev" | "kind" | "name" | "data"> & { avatar?: string | null },
): Promise<Item<Data>> {
  const { id, rev, kind, name, data, avatar } = item;
  const saved = await api<Item<Data>>("PUT", `library/${id}`, { client: CLIENT, rev, kind, name, data, avatar });
  await library.refresh();
  return saved;
}

export async function setItemDeleted(id: string, deleted: boolean): Promise<void> {
  await api("PATCH", `library/${id}`, { deleted });
  await library.refresh();
}

export async function deleteItem(id: string, name: string): Promise<void> {
  await setItemDeleted(id, true);
  toast(`Deleted “${name}”.`, { label: "Undo", run: () => setItemDeleted(id, false).catch(toastError) });
}

/** Resolves to whether the server has them. */
export async function setPreferences(set: Preferences): Promise<boolean> {
  preferences.value = { ...preferences.peek(), ...set };
  try {
    await api("PATCH", "preferences", { client: CLIENT, set });
    return true;
  } catch (error) {
    toastError(`The preference was not saved. ${(error as Error).message}`);
    await preferences.refresh();
    return false;
  }
}
