// What a writer does to a story, in terms of its tree: type, undo, have the model write, regrow.
import type { Extension } from "@codemirror/state";
import { effect, untracked } from "@preact/signals";
import { newId } from "../api/http";
import type { NewNode } from "../api/types";
import { toastError } from "../controls/toast";
import type { Story } from "../state/story";
import { idsOfOneStep, stepBack, stepOn } from "./branches";
import { Following, reveal } from "./follow-text";
import { Manuscript } from "./manuscript";
import { marker } from "./marks";
import type { PlacedToken } from "./token-marks";
import type { Edit } from "./weave";

export class Desk {
  readonly manuscript: Manuscript;
  /** For each node, the child that the path last went through. */
  readonly undone = new Map<string | null, string>();
  private readonly following: Following;
  private readonly stops: (() => void)[];

  constructor(
    readonly story: Story,
    extensionsFor: (desk: Desk) => Extension,
  ) {
    const keeper = {
      canSave: () => this.leaf?.status !== "writing",
      nodesFor: (edits: Edit[]) => this.nodesFor(edits),
      save: (add: NewNode[]) => this.append(add),
    };
    this.manuscript = new Manuscript(this.nodes(), keeper, extensionsFor(this));
    this.following = new Following(this.view.scrollDOM);
    this.stops = [effect(() => this.followPath()), story.beforeSave(() => this.saveAtAnyCost())];
  }

  get view() {
    return this.manuscript.view;
  }

  private get leaf() {
    return this.story.path.peek().at(-1)?.data.peek();
  }

  undo(): void {
    this.whenQuiet(() => this.moveTo(stepBack(this.story)));
  }

  redo(): void {
    this.whenQuiet(() => this.moveTo(stepOn(this.story, this.undone)));
  }

  switchTo(leaf: string): void {
    this.whenQuiet(() => this.moveTo(leaf));
  }

  /** At the marker if there is one, and else at the end. */
  write(): void {
    if (this.story.isWriting.peek()) return;
    this.manuscript.save();
    const at = marker.get(this.view.state);
    this.generate({ at: at === this.view.state.doc.length ? null : at });
  }

  /** Adds a paragraph at the end, and has the model answer it. */
  act(paragraph: string): void {
    this.whenQuiet(() => {
      const { doc } = this.view.state;
      const lineBreaks = /\n*$/.exec(doc.sliceString(Math.max(0, doc.length - 2)))?.[0].length ?? 0;
      const insert = `${"\n".repeat(doc.length ? 2 - lineBreaks : 0)}${paragraph}\n\n`;
      this.append(this.nodesFor([{ from: doc.length, to: doc.length, insert }]));
      this.generate({});
    });
  }

  /** Writes the last passage again, beside the one that there is. */
  retry(): void {
    this.whenQuiet(() => {
      const { role, parent, at, remove } = this.leaf ?? {};
      if (role === "assistant") this.generate({ parent, at, remove });
    });
  }

  /** Starts a branch that has another token there. What followed stays in the old one. */
  regrow({ node, token }: PlacedToken, picked: string): void {
    this.whenQuiet(() => {
      const { weave } = this.manuscript;
      const { id, parent, at, remove, text } = node.data.peek();
      const runs = weave.runsIn(0, weave.length).filter((run) => run.node === id);
      const run = runs.findLast((each) => each.start <= token.start);
      if (!run) return;
      const from = run.from + token.start - run.start;
      const isAtMarker = weave.isInset(id);
      if (id === this.leaf?.id || (!isAtMarker && weave.isUntouchedSince(id, from))) {
        this.generate({ parent, at, remove, text: text.slice(0, token.start) + picked, scores_from: id });
        return;
      }
      // Later edits before the token must stay, so this grows from the leaf. An empty node keeps the old text a branch.
      const leaf = this.leaf?.id ?? null;
      this.story.change({ add: [{ id: newId(), parent: leaf, role: "user", text: "" }] });
      this.generate({ parent: leaf, at: from, remove: (isAtMarker ? run.to : weave.length) - from, text: picked });
    });
  }

  destroy(): void {
    this.saveAtAnyCost();
    for (const stop of this.stops) stop();
    this.view.destroy();
  }

  private nodes() {
    return this.story.path.peek().map((node) => node.data.peek());
  }

  private followPath(): void {
    // Only the leaf can grow.
    const status = this.story.path.value.at(-1)?.data.value.status;
    untracked(() => {
      const end = this.manuscript.follow(this.nodes());
      if (end !== null && this.following.isOn) reveal(this.view, end);
      if (status !== "writing") this.manuscript.save();
    });
  }

  private moveTo(leaf: string | null | undefined): void {
    if (leaf === undefined) return;
    for (const node of this.story.path.peek()) this.undone.set(node.parent, node.id);
    const end = this.manuscript.follow(this.story.tree.pathTo(leaf).map((node) => node.data.peek()));
    this.story.set({ leaf });
    if (end === null) return;
    this.view.dispatch({ selection: { anchor: end } });
    reveal(this.view, end);
  }

  private generate(options: Parameters<Story["generate"]>[0]): void {
    this.following.isOn = true;
    this.story.generate(options);
  }

  private append(add: NewNode[]): void {
    this.story.change({ add, set: { leaf: add.at(-1)?.id } });
  }

  private nodesFor(edits: Edit[]): NewNode[] {
    const ids = idsOfOneStep(edits.length);
    const { length } = this.manuscript.weave;
    return edits.map(({ from, to, insert }, place) => ({
      id: ids[place] as string,
      parent: ids[place - 1] ?? this.leaf?.id ?? null,
      role: "user",
      text: insert,
      at: place === 0 && from === length ? null : from,
      remove: to - from,
    }));
  }

  /** Typing cannot wait for a reply to end when the page may be closing. It goes on a copy of the reply so far. */
  private saveAtAnyCost(): void {
    const reply = this.leaf;
    if (reply?.status === "writing" && this.manuscript.hasUnsaved.peek()) {
      const { parent, role, text, at, remove } = reply;
      const copy = { id: newId(), parent, role, text, at, remove };
      this.manuscript.weave.moveTo([...this.nodes().slice(0, -1), copy]);
      this.append([copy]);
    }
    this.manuscript.save();
  }

  /** Acts once the model has stopped, and all that was typed is a node. */
  private whenQuiet(action: () => void): void {
    const { isWriting } = this.story;
    const act = () => {
      this.manuscript.save();
      action();
    };
    if (!isWriting.peek()) {
      act();
      return;
    }
    const stopWaiting = effect(() => {
      if (isWriting.value) return;
      stopWaiting();
      queueMicrotask(act);
    });
    this.stops.push(stopWaiting);
    this.story.stop().catch((error) => {
      stopWaiting();
      toastError(error);
    });
  }
}
