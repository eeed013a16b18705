import { batch, computed, type Signal, signal } from "@preact/signals";
import { api, CLIENT, newId } from "../api/http";
import type { Change, Changed, Generation, Kind, NodeData, Opened, StoryEvent, StoryFields } from "../api/types";
import { firstFields } from "./fields";
import { noteFiles } from "./files";
import { changeToRestore } from "./givingBack";
import { Outbox, type Write } from "./outbox";
import { Tree, type TreeNode } from "./tree";

type Name = keyof StoryFields;
/** A browser finishes a request of this size after its page has closed. */
const KEEPALIVE_CHARACTERS = 16_000;

/** A chat or story as this tab has it: what the server has sent, with the tab's unsaved changes on top. */
export class Story {
  readonly tree = new Tree();
  /** From the root to the leaf. */
  readonly path = computed(() => this.tree.pathTo(this.get("leaf")));
  readonly isWriting = computed(() => this.tree.writing.value.length > 0);
  readonly outbox = new Outbox(
    (write) => this.send(write),
    () => this.showStored(),
  );
  /** A new story reaches the server with its first change. */
  readonly isStored: Signal<boolean>;
  /** The fields that this tab has set. */
  readonly touched = new Set<string>();
  /** The newest revision that the event stream has brought. */
  readonly rev = signal(0);

  private readonly fields = new Map<string, Signal<unknown>>();
  private readonly stored = new Map<string, { rev: number; value: unknown }>();
  private readonly listeners = new Set<(event: StoryEvent) => void>();
  private readonly holders = new Set<() => void>();

  constructor(
    readonly id: string,
    readonly kind: Kind,
    isStored: boolean,
  ) {
    this.isStored = signal(isStored);
    for (const [name, value] of Object.entries(firstFields(kind))) this.fields.set(name, signal(value));
  }

  /** Subscribes to that field alone. */
  get<Field extends Name>(name: Field): StoryFields[Field] {
    return this.fields.get(name)?.value as StoryFields[Field];
  }

  set(set: Partial<StoryFields>): void {
    this.change({ set });
  }

  /** Shows at once, and is saved soon after. */
  change(change: Change): void {
    for (const name of Object.keys(change.set ?? {})) this.touched.add(name);
    batch(() => {
      this.show(change);
      this.outbox.add(change, this.rev.peek());
    });
  }

  /** Starts `count` sibling replies under `parent`, by default the leaf, and moves the leaf to the first. */
  generate(options: Omit<Generation, "replies" | "continue" | "length"> & { count?: number } = {}): string[] {
    const { count = 1, parent = this.get("leaf"), ...rest } = options;
    const { text = "", at, remove } = rest;
    const replies = Array.from({ length: count }, newId);
    batch(() => {
      for (const id of replies) {
        this.tree.put({ id, parent, role: "assistant", text, at, remove, status: "writing", created: now() });
      }
      this.show({ set: { leaf: replies[0] } });
      this.outbox.add({}, this.rev.peek(), { ...rest, parent, replies });
    });
    return replies;
  }

  /** Lets a reply grow on. */
  resume(node: TreeNode): void {
    this.tree.amend(node.id, { status: "writing", error: undefined });
    this.outbox.add({}, this.rev.peek(), { continue: node.id, length: node.data.peek().text.length });
  }

  async stop(): Promise<void> {
    const nodes = this.tree.writing.peek().map((node) => node.id);
    if (nodes.length === 0) return;
    if (this.outbox.writes.peek().some((write) => write.generation)) await this.outbox.emptied();
    await api("POST", `stories/${this.id}/stop`, { nodes });
  }

  /** Resolves when the server has every change so far. */
  save(): Promise<void> {
    for (const release of this.holders) release();
    return this.outbox.emptied();
  }

  /** Whether closing the page now would lose anything. One small write to a server that is there still arrives. */
  wouldLoseChanges(isConnected: boolean): boolean {
    const [first, second] = this.outbox.writes.peek();
    if (!first) return false;
    return !isConnected || !!second || !!this.outbox.failure.peek() || !this.isStored.peek() || !isSmall(first);
  }

  /** For a view that gathers edits before it calls `change`: `release` is called before each `save`. */
  beforeSave(release: () => void): () => void {
    this.holders.add(release);
    return () => this.holders.delete(release);
  }

  /** Calls `listener` after each event has been applied. Returns the way to stop. */
  listen(listener: (event: StoryEvent) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  receive(event: StoryEvent): void {
    if (event.type === "opened") {
      if (event.story.rev < this.rev.peek()) this.giveBack(event.story, event);
      this.take(event.story.rev, event.story, event);
    } else if (event.type === "changed") {
      this.take(event.rev, event.set, event);
    } else if (event.type === "reading") {
      const node = this.tree.get(event.node);
      if (node) node.reading.value = event;
    } else {
      const node = this.tree.get(event.node);
      if (!node) return;
      const { text, reasoning = "" } = node.data.peek();
      node.reading.value = null;
      this.tree.amend(node.id, { text: text + event.text, reasoning: reasoning + event.reasoning });
    }
    for (const listener of this.listeners) listener(event);
  }

  /** Takes the server's word for these fields, when the user has given up their own changes to them. */
  adopt(rev: number, set: Partial<StoryFields>): void {
    this.noteStored(rev, set);
    this.showStored();
  }

  /** Changes what is shown, and saves nothing. */
  show({ set = {}, add = [], update = [] }: Change): void {
    for (const node of add) this.tree.put({ ...node, created: now() });
    for (const changes of update) this.tree.amend(changes.id, changes);
    for (const [name, value] of Object.entries(set)) {
      const field = this.fields.get(name);
      if (field) field.value = value;
    }
  }

  /** For a story that the server no longer has. Resolves once it is back. */
  saveAgain(): Promise<void> {
    this.isStored.value = false;
    this.rev.value = 0;
    this.giveBack({}, { nodes: [], files: {} });
    return this.save();
  }

  private giveBack(fields: Partial<StoryFields>, stored: Pick<Opened, "nodes" | "files">): void {
    const writes = this.outbox.writes.peek();
    const shown = Object.fromEntries(Array.from(this.fields, ([name, field]) => [name, field.peek()]));
    const change = changeToRestore({ fields: shown, nodes: this.tree.all() }, { ...stored, fields }, writes);
    // Only a chat's nodes change in place.
    if (this.kind !== "chat") change.update = [];
    this.stored.clear();
    // This tab has seen nothing that others have written there since, so that must clash and not be overwritten.
    this.outbox.replace([{ ...change, rev: 0 }, ...writes]);
  }

  private take(rev: number, set: Partial<StoryFields>, { nodes, files }: Pick<Opened, "nodes" | "files">): void {
    const updates = this.outbox.writes.peek().flatMap((write) => write.update);
    const withUnsaved = (node: NodeData) => Object.assign(node, ...updates.filter(({ id }) => id === node.id));
    noteFiles(Object.values(files));
    for (const node of nodes) this.tree.put(withUnsaved(node));
    this.noteStored(rev, set);
    this.showStored();
    this.rev.value = rev;
  }

  /** Answers and events travel apart, so an old event can follow a newer answer. */
  private noteStored(rev: number, set: Partial<StoryFields>): void {
    for (const [name, value] of Object.entries(set)) {
      if (rev >= (this.stored.get(name)?.rev ?? 0)) this.stored.set(name, { rev, value });
    }
  }

  /** Every field that has no unsaved change shows what the server has. */
  private showStored(): void {
    const writes = this.outbox.writes.peek();
    const isUnsaved = (name: string) =>
      writes.some((write) => name in write.set || (name === "leaf" && write.generation?.replies));
    const saved = [...this.stored].filter(([name]) => !isUnsaved(name));
    batch(() => this.show({ set: Object.fromEntries(saved.map(([name, { value }]) => [name, value])) }));
  }

  private async send({ generation, ...change }: Write): Promise<void> {
    const path = `stories/${this.id}`;
    if (!this.isStored.peek()) {
      await api("PUT", path, { client: CLIENT, kind: this.kind });
      this.isStored.value = true;
    }
    const body = { client: CLIENT, ...change, ...generation };
    const init = { keepalive: isSmall(body) };
    const { rev } = await (generation
      ? api<Changed>("POST", `${path}/generate`, body, init)
      : api<Changed>("PATCH", path, body, init));
    this.noteStored(rev, generation?.replies ? { ...change.set, leaf: generation.replies[0] } : change.set);
  }
}

function isSmall(body: object): boolean {
  return JSON.stringify(body).length < KEEPALIVE_CHARACTERS;
}

function now(): number {
  return Date.now() / 1000;
}
