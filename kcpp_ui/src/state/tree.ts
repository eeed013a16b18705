import { type Signal, signal } from "@preact/signals";
import type { NodeData, Reading } from "../api/types";

export class TreeNode {
  readonly data: Signal<NodeData>;
  /** How far its prompt has been read. Null before that begins, and from the first text on. */
  readonly reading = signal<Reading | null>(null);
  readonly id: string;
  readonly parent: string | null;

  constructor(data: NodeData) {
    this.data = signal(data);
    this.id = data.id;
    this.parent = data.parent;
  }
}

/** A story's nodes. Reading it subscribes to its shape; each node's content is a signal of its own. */
export class Tree {
  private readonly nodes = new Map<string, TreeNode>();
  private readonly children = new Map<string | null, TreeNode[]>();
  private readonly shape = signal(0);
  /** The nodes that the model is writing. */
  readonly writing = signal<readonly TreeNode[]>([]);

  get(id: string | null | undefined): TreeNode | undefined {
    this.shape.value;
    return id ? this.nodes.get(id) : undefined;
  }

  /** Oldest first. The roots are the children of null. */
  childrenOf(id: string | null): readonly TreeNode[] {
    this.shape.value;
    return this.children.get(id) ?? [];
  }

  /** Parents come before their children. */
  all(): NodeData[] {
    return Array.from(this.nodes.values(), (node) => node.data.peek());
  }

  pathTo(id: string | null): TreeNode[] {
    const path = [];
    for (let node = this.get(id); node; node = this.get(node.parent)) path.push(node);
    return path.reverse();
  }

  /** Follows the newest child at each step. */
  endOf(node: TreeNode): TreeNode {
    let end = node;
    for (let next: TreeNode | undefined = node; next; next = this.childrenOf(end.id).at(-1)) end = next;
    return end;
  }

  put(data: NodeData): void {
    let node = this.nodes.get(data.id);
    if (node) {
      node.data.value = data;
    } else {
      node = new TreeNode(data);
      this.nodes.set(data.id, node);
      this.children.set(data.parent, [...(this.children.get(data.parent) ?? []), node]);
      this.shape.value = this.shape.peek() + 1;
    }
    const writing = this.writing.peek();
    if (data.status === "writing") {
      if (!writing.includes(node)) this.writing.value = [...writing, node];
    } else if (writing.includes(node)) {
      this.writing.value = writing.filter((each) => each !== node);
      node.reading.value = null;
    }
  }

  amend(id: string, changes: Partial<NodeData>): void {
    const node = this.nodes.get(id);
    if (node) this.put({ ...node.data.peek(), ...changes });
  }

  /** For nodes that the server never got. */
  forget(ids: readonly string[]): void {
    for (const id of ids) {
      const node = this.nodes.get(id);
      if (!node) continue;
      this.amend(id, { status: undefined });
      this.nodes.delete(id);
      this.children.set(node.parent, this.children.get(node.parent)?.filter((each) => each !== node) ?? []);
      this.shape.value = this.shape.peek() + 1;
    }
  }
}
