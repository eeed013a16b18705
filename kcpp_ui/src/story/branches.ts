// Moving about a story's tree, where every edit is a node.
import { newId } from "../api/http";
import type { Story } from "../state/story";
import type { TreeNode } from "../state/tree";

// One step of typing can change several places, as Replace all does. Its nodes share the start of their ids.
const JOINT = "-and-";

export function idsOfOneStep(count: number): string[] {
  const first = newId();
  return Array.from({ length: count }, (_, place) => (place ? `${first}${JOINT}${place}` : first));
}

const continuesStep = (node: TreeNode) => node.id.includes(JOINT);

function changesNothing(node: TreeNode): boolean {
  const { text, remove, status } = node.data.peek();
  return !text && !remove && status !== "writing";
}

/** The leaf one step back; undefined if there is none. */
export function stepBack(story: Story): string | null | undefined {
  return story.path.value.findLast((node) => !changesNothing(node) && !continuesStep(node))?.parent;
}

/** The leaf one step on: the way that `undone` says was taken back, or else the newest. */
export function stepOn({ tree, path }: Story, undone: ReadonlyMap<string | null, string>): string | undefined {
  const after = (id: string | null) =>
    tree.get(undone.get(id)) ??
    tree.childrenOf(id).findLast((child) => !changesNothing(tree.endOf(child)) || !changesNothing(child));
  let node = after(path.value.at(-1)?.id ?? null);
  while (node && changesNothing(node)) node = after(node.id);
  for (let next = node; next; next = tree.childrenOf(next.id).find(continuesStep)) node = next;
  return node?.id;
}

export interface Fork {
  siblings: readonly TreeNode[];
  place: number;
}

/** The last place on the path where the model wrote more than one way. */
export function lastFork({ tree, path }: Story): Fork | null {
  const isReply = (node: TreeNode) => node.data.peek().role === "assistant";
  const forks = (siblings: readonly TreeNode[]) => siblings.length > 1 && siblings.some(isReply);
  const node = path.value.findLast(({ parent }) => forks(tree.childrenOf(parent)));
  if (!node) return null;
  const siblings = tree.childrenOf(node.parent);
  return { siblings, place: siblings.indexOf(node) };
}

/** The end of every branch, newest first. */
export function tipsOf({ tree }: Story): TreeNode[] {
  const tips: TreeNode[] = [];
  const unseen = [...tree.childrenOf(null)];
  for (let node = unseen.pop(); node; node = unseen.pop()) {
    const children = tree.childrenOf(node.id);
    if (children.length === 0) tips.push(node);
    unseen.push(...children);
  }
  return tips.sort((left, right) => right.data.peek().created - left.data.peek().created);
}
