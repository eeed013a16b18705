import type { Kind } from "../api/types";
import type { Preview, PromptSection } from "./preview";

const GROUPS = {
  system: "setup",
  template: "setup",
  instructions: "setup",
  character: "people",
  persona: "people",
  examples: "people",
  memory: "memory",
  note: "memory",
  lore: "lore",
  history: "history",
} as const;

const NAMES = {
  setup: "Instructions",
  people: "Characters",
  memory: "Memory and note",
  lore: "Lore",
  history: "Story",
};

export const groupOf = (section: PromptSection) => GROUPS[section.kind];

/** How the context is shared out. */
export function ContextBar({ preview, kind }: { preview: Preview; kind: Kind }) {
  const { sections, context, reserved } = preview;
  const tokensOf = (group: string) =>
    sections.reduce((sum, each) => sum + (groupOf(each) === group ? each.tokens : 0), 0);
  const parts = Object.entries({ ...NAMES, ...(kind === "chat" && { history: "Messages" }) })
    .map(([group, name]) => ({ group, name, tokens: tokensOf(group) }))
    .concat({ group: "reserved", name: "Kept for the reply", tokens: reserved })
    .filter((part) => part.tokens > 0);
  return (
    <div class="context-bar">
      <div aria-hidden="true">
        {parts.map(({ group, tokens }) => (
          <span key={group} class={`part-${group}`} style={{ width: `${(100 * tokens) / context}%` }} />
        ))}
      </div>
      <ul>
        {parts.map(({ group, name, tokens }) => (
          <li key={group} class={`part-${group}`}>
            {name} <b>{tokens.toLocaleString("en")}</b>
          </li>
        ))}
      </ul>
    </div>
  );
}
