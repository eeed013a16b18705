// The user's ways out of a write that the server will not take.
import { batch } from "@preact/signals";
import type { Conflict } from "../api/types";
import { reconnect } from "./connection";
import type { Write } from "./outbox";
import type { Story } from "./story";

/** The conflict is the first write's. A later one may clash over something else, of which the user has not been told. */
export function keepMine(story: Story, { rev }: Conflict): void {
  const [first, ...later] = story.outbox.writes.peek();
  if (first) story.outbox.replace([{ ...first, rev: Math.max(rev, first.rev) }, ...later]);
}

/** Drops only the changes that clash. Messages that were added stay, as a branch. */
export function takeTheirs(story: Story, { rev, fields }: Conflict): void {
  const without = (write: Write): Write => {
    const dropsReplies = "leaf" in fields && write.generation?.replies;
    if (dropsReplies) story.tree.forget(dropsReplies);
    return {
      ...write,
      set: Object.fromEntries(Object.entries(write.set).filter(([name]) => !(name in fields))),
      update: write.update.filter(({ id }) => !(`node:${id}` in fields)),
      generation: dropsReplies ? undefined : write.generation,
    };
  };
  batch(() => {
    story.outbox.replace(story.outbox.writes.peek().map(without));
    story.adopt(rev, fields);
  });
  reconnect();
}

/** If the server refused one field, takes that back and saves the rest. Returns whether it was so. */
export function discardRefusedField(story: Story): boolean {
  const [first, ...later] = story.outbox.writes.peek();
  const refused = /^set\.(\w+)/.exec(story.outbox.failure.peek()?.param ?? "")?.[1];
  if (!first || !refused || !(refused in first.set)) return false;
  const set = Object.fromEntries(Object.entries(first.set).filter(([name]) => name !== refused));
  batch(() => {
    story.outbox.replace([{ ...first, set }, ...later]);
    story.adopt(0, {});
  });
  return true;
}

export function discardingLosesText(story: Story): boolean {
  const losesText = ({ set, add, update }: Write) =>
    !!(set.memory || set.note || set.system_prompt) ||
    (story.kind !== "chat" && add.length > 0) ||
    update.some(({ text }) => text);
  return story.outbox.writes.peek().some(losesText);
}

/** Gives up on every unsaved change, but puts the text of unsent messages back in the message box. */
export function discardChanges(story: Story): void {
  const writes = story.outbox.writes.peek();
  const added = writes.flatMap((write) => write.add);
  const replies = writes.flatMap((write) => write.generation?.replies ?? []);
  const draft = [...added.map((node) => node.text), story.get("draft")].filter(Boolean).join("\n\n");
  batch(() => {
    story.tree.forget([...added.map((node) => node.id), ...replies]);
    story.outbox.replace([]);
    story.adopt(0, {});
    if (story.kind === "chat" && added.length > 0) story.set({ draft });
  });
  reconnect();
}
