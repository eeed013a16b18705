// When the server has lost a story, or gone back to a backup of it, a tab may have the only copy of the newest text.
import type { Change, NewNode, NodeData, NodeUpdate, StoryFields } from "../api/types";
import type { Write } from "./outbox";

interface Copy {
  fields: Partial<StoryFields>;
  nodes: NodeData[];
}

/** The change that makes `stored` like `shown`, apart from the nodes that `writes` bring, and from lost attachments. */
export function changeToRestore(
  shown: Copy,
  stored: Copy & { files: object },
  writes: readonly Write[],
): Required<Change> {
  const coming = new Set(
    writes.flatMap(({ add, generation }) => [...add.map(({ id }) => id), ...(generation?.replies ?? [])]),
  );
  const known = new Map(stored.nodes.map((node) => [node.id, node]));
  const nodes = shown.nodes.filter(({ id }) => !coming.has(id));
  const stillThere = (files: string[] = []) => files.filter((each) => each in stored.files);
  const asNew = ({ id, parent, role, text, at, remove, name, reasoning, files }: NodeData): NewNode => {
    return { id, parent, role, text, at, remove, name, reasoning, files: stillThere(files) };
  };
  const fields = Object.entries({ ...shown.fields, draft_files: stillThere(shown.fields.draft_files) }).filter(
    ([name, value]) =>
      !isSame(value, stored.fields[name as keyof StoryFields]) && !(name === "leaf" && coming.has(String(value))),
  );
  return {
    set: Object.fromEntries(fields),
    add: nodes.filter(({ id }) => !known.has(id)).map(asNew),
    update: nodes
      .filter((node) => !isSame(editable(node), editable(known.get(node.id) ?? { id: node.id, text: node.text })))
      .map(editable),
  };
}

function editable({ id, text, hidden = false, removed = false }: NodeUpdate): NodeUpdate {
  return { id, text, hidden, removed };
}

function isSame(one: unknown, other: unknown): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}
