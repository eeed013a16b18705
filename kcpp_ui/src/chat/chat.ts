import { batch, computed, signal } from "@preact/signals";
import { newId } from "../api/http";
import { toast } from "../controls/toast";
import type { Story } from "../state/story";
import type { TreeNode } from "../state/tree";
import { uploadsOf } from "./attaching";

export const MOST_REPLIES = 8;

export function repliesAtOnce(story: Story): number {
  const { replies } = story.get("ui");
  return typeof replies === "number" ? Math.min(MOST_REPLIES, Math.max(1, replies)) : 1;
}

/** What can be done with a chat's tree. None of it destroys text. */
export class Chat {
  readonly last = computed(() => this.story.path.value.findLast((node) => !node.data.value.removed));
  readonly canSend = computed(
    () =>
      !this.story.isWriting.value &&
      uploadsOf(this.story).length === 0 &&
      (this.story.get("draft").trim() !== "" || this.story.get("draft_files").length > 0),
  );
  readonly editing = signal<TreeNode | null>(null);
  /** Siblings that are shown side by side. */
  readonly compared = signal<readonly string[]>([]);
  /** Counts the user's requests for text, which they then want to see wherever they had scrolled. */
  readonly requests = signal(0);

  constructor(readonly story: Story) {}

  send(): void {
    if (!this.canSend.value) return;
    const { story } = this;
    const [text, files] = [story.get("draft").trim(), story.get("draft_files")];
    batch(() => {
      story.set({ draft: "", draft_files: [] });
      this.ask(story.get("leaf"), text, files);
    });
  }

  /** Adds a user's message, beside any that `parent` already has, and gets a reply. */
  ask(parent: string | null, text: string, files: string[] = []): void {
    const id = newId();
    batch(() => {
      this.story.change({ add: [{ id, parent, role: "user", text, files }], set: { leaf: id } });
      this.reply(id);
    });
  }

  reply(parent: string | null, count = repliesAtOnce(this.story)): void {
    batch(() => {
      const replies = this.story.generate({ parent, count });
      this.compared.value = count > 1 ? replies : [];
      this.requests.value++;
    });
  }

  retry(node = this.last.value, count?: number): void {
    if (!node || this.story.isWriting.value) return;
    const { role, text, reasoning, status } = node.data.value;
    if (role !== "assistant") this.reply(node.id, count);
    else if (status && !text && !reasoning && !count && node === this.last.value) this.resume(node);
    else this.reply(node.parent, count);
  }

  resume(node = this.last.value): void {
    if (node?.data.value.role !== "assistant" || this.story.isWriting.value) return;
    this.story.resume(node);
    this.requests.value++;
  }

  /** A deleted one counts only while it leads somewhere. */
  versionsOf(node: TreeNode): TreeNode[] {
    const { tree } = this.story;
    const isKept = (each: TreeNode) =>
      each === node || !each.data.peek().removed || tree.childrenOf(each.id).length > 0;
    return tree.childrenOf(node.parent).filter(isKept);
  }

  /** Returns whether there was a version on that side. */
  swipe(node: TreeNode, step: 1 | -1): boolean {
    const versions = this.versionsOf(node);
    const next = versions[versions.indexOf(node) + step];
    if (next) this.choose(next);
    return next !== undefined;
  }

  choose(node: TreeNode): void {
    this.compared.value = [];
    this.story.set({ leaf: this.story.tree.endOf(node).id });
  }

  /** Shows the branch that holds the node, if it is not on the path already. */
  reveal(node: TreeNode): void {
    if (!this.story.path.value.includes(node)) this.choose(node);
  }

  /** The next message starts a new branch after this one. */
  branchFrom(node: TreeNode): void {
    this.story.set({ leaf: node.id });
    this.requests.value++;
  }

  update(node: TreeNode, changes: { text?: string; hidden?: boolean; removed?: boolean }): void {
    this.story.change({ update: [{ id: node.id, ...changes }] });
  }

  remove(node: TreeNode): void {
    batch(() => {
      if (this.story.tree.childrenOf(node.id).length === 0 && !this.swipe(node, -1)) this.swipe(node, 1);
      this.update(node, { removed: true });
    });
    const run = () => {
      this.update(node, { removed: false });
      this.reveal(node);
    };
    toast("Deleted the message.", { label: "Undo", run });
  }
}
