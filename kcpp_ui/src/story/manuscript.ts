// The text on the screen: the story's path, and on top of it what has been typed and is not yet a node.
import { Annotation, ChangeSet, EditorState, type Extension, type Transaction } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { signal } from "@preact/signals";
import type { NewNode } from "../api/types";
import { type Edit, type Run, type SpliceNode, Weave } from "./weave";

const PAUSE_MS = 600;
const LONGEST_UNSAVED_MS = 4000;
// Left to itself CodeMirror reads "\r\n" as one character, and offsets would no longer be the server's.
const LINE_BREAK = "\n";

const fromPath = Annotation.define<true>();

export interface Keeper {
  /** False while a reply grows, since a node's offsets count on its parent's final text. */
  canSave(): boolean;
  /** Turns one step of typing into nodes under the leaf. Each edit is of the text after the last. */
  nodesFor(edits: Edit[]): NewNode[];
  save(nodes: NewNode[]): void;
}

export class Manuscript {
  readonly weave = new Weave();
  readonly view: EditorView;
  readonly hasUnsaved = signal(false);
  private unsaved: ChangeSet;
  private unsavedSince = 0;
  private timer = 0;

  constructor(
    path: readonly SpliceNode[],
    private readonly keeper: Keeper,
    extensions: Extension,
  ) {
    this.weave.moveTo(path);
    this.unsaved = ChangeSet.empty(this.weave.length);
    this.view = new EditorView({
      doc: this.weave.text,
      selection: { anchor: this.weave.length },
      extensions: [
        EditorState.lineSeparator.of(LINE_BREAK),
        EditorView.clipboardInputFilter.of((text) => text.replace(/\r\n?/g, LINE_BREAK)),
        extensions,
      ],
      dispatchTransactions: (transactions, view) => {
        for (const transaction of transactions) this.note(transaction);
        view.update(transactions);
      },
    });
  }

  /** Shows the text of another path, or of the same one grown. Gives the end of what changed last, if anything did. */
  follow(path: readonly SpliceNode[]): number | null {
    let moved = ChangeSet.empty(this.weave.length);
    const edits = this.weave.moveTo(path);
    const last = edits.at(-1);
    if (!last) return null;
    for (const edit of edits) moved = moved.compose(ChangeSet.of(edit, moved.newLength, LINE_BREAK));
    const changes = moved.map(this.unsaved, true);
    this.unsaved = this.unsaved.map(moved);
    const selection = this.view.state.selection.map(changes, 1);
    this.view.dispatch({ changes, selection, annotations: fromPath.of(true) });
    return this.unsaved.mapPos(last.from + last.insert.length, -1);
  }

  /** Makes nodes of what has been typed, if that can be done now. */
  save(): void {
    window.clearTimeout(this.timer);
    if (!this.hasUnsaved.peek() || !this.keeper.canSave()) return;
    const edits: Edit[] = [];
    this.unsaved.iterChanges((oldFrom, oldTo, from, _to, inserted) => {
      edits.push({ from, to: from + oldTo - oldFrom, insert: inserted.toString() });
    });
    const nodes = this.keeper.nodesFor(edits);
    for (const node of nodes) this.weave.apply(node);
    this.unsaved = ChangeSet.empty(this.weave.length);
    this.hasUnsaved.value = false;
    if (nodes.length) this.keeper.save(nodes);
  }

  /** The runs in a range of the text on the screen. Their own offsets are the path's: see `shown`. */
  runsIn(from: number, to: number): Run[] {
    const back = this.unsaved.invertedDesc;
    return this.weave.runsIn(back.mapPos(from, -1), back.mapPos(to, 1));
  }

  /** Where a range of the path's text stands on the screen; null if typing has changed it. */
  shown(from: number, to: number): { from: number; to: number } | null {
    const range = { from: this.unsaved.mapPos(from, 1), to: this.unsaved.mapPos(to, -1) };
    return range.to - range.from === to - from ? range : null;
  }

  private note(transaction: Transaction): void {
    if (!transaction.docChanged || transaction.annotation(fromPath)) return;
    if (this.startsAnotherStep(transaction)) this.save();
    if (!this.hasUnsaved.peek()) this.unsavedSince = Date.now();
    this.unsaved = this.unsaved.compose(transaction.changes);
    this.hasUnsaved.value = true;
    this.saveSoon();
  }

  private startsAnotherStep(transaction: Transaction): boolean {
    if (transaction.isUserEvent("input.type.compose")) return false;
    if (!["input.type", "delete.backward", "delete.forward"].some((kind) => transaction.isUserEvent(kind))) return true;
    let isBeside = false;
    this.unsaved.iterChangedRanges((_from, _to, from, to) => {
      isBeside ||= transaction.changes.touchesRange(from, to) !== false;
    });
    return !isBeside;
  }

  private saveSoon(): void {
    window.clearTimeout(this.timer);
    const left = () => this.unsavedSince + LONGEST_UNSAVED_MS - Date.now();
    // A half-composed character would make a poor step to undo to. But a phone composes every word, so not for ever.
    const onPause = () => (this.view.composing && left() > 0 ? this.saveSoon() : this.save());
    this.timer = window.setTimeout(onPause, Math.min(PAUSE_MS, Math.max(0, left())));
  }
}
