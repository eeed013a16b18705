// The tokens of replies, fetched as they come into sight, and kept up as a reply grows.
import { signal } from "@preact/signals";
import { api } from "../api/http";
import type { StoryEvent } from "../api/types";
import type { Story } from "../state/story";
import type { TreeNode } from "../state/tree";

export interface Token {
  /** In the node's text. */
  start: number;
  end: number;
  /** The model's own probability. */
  p: number;
  /** Its chance after the samplers. */
  final_p?: number;
  top: { text: string; p: number; final_p?: number; removed_by?: string; end?: boolean }[];
  /** What bans took back here. */
  detours?: { ban: string; discarded: string }[];
}

class Scores {
  /** Changes whenever tokens arrive. */
  readonly version = signal(0);
  private readonly tokens = new Map<string, Token[]>();
  /** The length of each node's text when its tokens were last asked for, or -1 if it was being written. */
  private readonly asked = new Map<string, number>();
  private wanted: string[] = [];

  constructor(private readonly story: Story) {
    story.listen((event) => this.receive(event));
  }

  /** What is known so far, in order. The rest is fetched. */
  of(node: TreeNode): readonly Token[] {
    const { scored, status, text } = node.data.peek();
    const length = status === "writing" ? -1 : text.length;
    if (!scored && status !== "writing") return [];
    if (this.asked.get(node.id) !== length) {
      this.asked.set(node.id, length);
      if (this.wanted.push(node.id) === 1) this.fetch();
    }
    return this.tokens.get(node.id) ?? [];
  }

  private receive(event: StoryEvent): void {
    if (event.type === "reading") return;
    if (event.type === "opened") this.asked.clear();
    else if (event.type === "changed") for (const node of event.nodes) this.asked.delete(node.id);
    else if (this.asked.has(event.node)) this.join(event.node, this.tokens.get(event.node), event.tokens as Token[]);
    this.version.value = this.version.peek() + 1;
  }

  private join(node: string, first: Token[] = [], later: Token[] = []): void {
    const end = first.at(-1)?.end ?? 0;
    this.tokens.set(node, [...first, ...later.filter((token) => token.start >= end)]);
  }

  private async fetch(): Promise<void> {
    await this.story.outbox.emptied();
    const nodes = this.wanted.splice(0);
    // A failure shows as a lost connection, after which all is asked for again.
    const answer = await api<{ scores: Record<string, Token[]> }>("POST", `stories/${this.story.id}/scores`, {
      nodes,
    }).catch(() => null);
    if (!answer) return;
    for (const node of nodes) {
      const isGrowing = this.story.tree.get(node)?.data.peek().status === "writing";
      this.join(node, answer.scores[node], isGrowing ? this.tokens.get(node) : []);
    }
    this.version.value = this.version.peek() + 1;
  }
}

const byStory = new WeakMap<Story, Scores>();

export function scoresOf(story: Story): Scores {
  const scores = byStory.get(story) ?? new Scores(story);
  byStory.set(story, scores);
  return scores;
}
