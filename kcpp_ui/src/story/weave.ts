// A story's text is what the splices on its path leave. The weave replays them, and knows which node wrote what.

export interface SpliceNode {
  id: string;
  text: string;
  at?: number | null;
  remove?: number;
}

/** Part of a node's text, from `start` in it. */
interface Piece {
  node: string;
  start: number;
  text: string;
}

/** From `from` to `to` in the story stands a node's text, from `start` in it. */
export interface Run {
  node: string;
  start: number;
  from: number;
  to: number;
}

export interface Edit {
  from: number;
  to: number;
  insert: string;
}

interface Step {
  node: string;
  at: number;
  text: string;
  removed: Piece[];
  isInset: boolean;
}

const textOf = (pieces: Piece[]) => pieces.map((piece) => piece.text).join("");

export class Weave {
  length = 0;
  private pieces: Piece[] = [];
  private steps: Step[] = [];
  // Edits come near each other, so a search starts where the last one ended.
  private finger = { index: 0, offset: 0 };

  get text(): string {
    return textOf(this.pieces);
  }

  /** Takes back and applies nodes until it stands at the end of `path`. Each edit is of the text after the last. */
  moveTo(path: readonly SpliceNode[]): Edit[] {
    let shared = 0;
    while (this.steps[shared]?.node === path[shared]?.id && this.steps[shared]?.text === path[shared]?.text) {
      if (shared === path.length) return [];
      shared++;
    }
    const edits: Edit[] = [];
    const [step, node] = [this.steps[shared], path[shared]];
    const hasGrown = step && step.node === node?.id && node.text.startsWith(step.text);
    while (this.steps.length > shared + (hasGrown ? 1 : 0)) edits.push(this.takeBack());
    if (hasGrown) edits.push(this.grow(step, node.text));
    for (const next of path.slice(this.steps.length)) edits.push(this.apply(next));
    return edits;
  }

  apply(node: SpliceNode): Edit {
    const from = Math.min(node.at ?? this.length, this.length);
    const to = Math.min(from + (node.remove ?? 0), this.length);
    const isInset = to < this.length;
    const removed = this.splice(from, to, [{ node: node.id, start: 0, text: node.text }]);
    this.steps.push({ node: node.id, at: from, text: node.text, removed, isInset });
    return { from, to, insert: node.text };
  }

  /** Whether the node's text went in before other text, and not at the end. */
  isInset(node: string): boolean {
    return this.steps.findLast((step) => step.node === node)?.isInset ?? false;
  }

  /** Whether all the nodes after that one left the text before `offset` alone. */
  isUntouchedSince(node: string, offset: number): boolean {
    return this.steps.slice(this.steps.findLastIndex((step) => step.node === node) + 1).every(({ at }) => at >= offset);
  }

  /** The whole runs that touch the range. */
  runsIn(from: number, to: number): Run[] {
    const runs: Run[] = [];
    let offset = 0;
    for (const { node, start, text } of this.pieces) {
      const last = runs.at(-1);
      if (last?.node === node && last.start + last.to - last.from === start) last.to += text.length;
      else {
        if (last && last.to < from) runs.pop();
        if (offset > to) break;
        runs.push({ node, start, from: offset, to: offset + text.length });
      }
      offset += text.length;
    }
    return runs;
  }

  private takeBack(): Edit {
    const { at, text, removed } = this.steps.pop() as Step;
    this.splice(at, at + text.length, removed);
    return { from: at, to: at + text.length, insert: textOf(removed) };
  }

  private grow(step: Step, text: string): Edit {
    const end = step.at + step.text.length;
    const insert = text.slice(step.text.length);
    this.splice(step.at, end, [{ node: step.node, start: 0, text }]);
    step.text = text;
    return { from: end, to: end, insert };
  }

  private splice(from: number, to: number, inserted: Piece[]): Piece[] {
    const first = this.cutAt(from);
    const last = this.cutAt(to);
    this.finger = { index: first, offset: from };
    const added = inserted.filter((piece) => piece.text);
    this.length += added.reduce((sum, piece) => sum + piece.text.length, from - to);
    return this.pieces.splice(first, last - first, ...added);
  }

  /** The index of the piece that starts at that offset, after splitting one if need be. */
  private cutAt(at: number): number {
    const lengthOf = (index: number) => this.pieces[index]?.text.length ?? Number.POSITIVE_INFINITY;
    let { index, offset } = this.finger;
    while (offset > at) offset -= lengthOf(--index);
    while (offset + lengthOf(index) <= at) offset += lengthOf(index++);
    this.finger = { index, offset };
    const piece = this.pieces[index];
    if (!piece || offset === at) return index;
    const cut = at - offset;
    const tail = { node: piece.node, start: piece.start + cut, text: piece.text.slice(cut) };
    this.pieces.splice(index, 1, { ...piece, text: piece.text.slice(0, cut) }, tail);
    return index + 1;
  }
}
