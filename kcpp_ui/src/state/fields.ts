import type { Kind, StoryFields } from "../api/types";

/** What a story has before the server has it. */
export function firstFields(kind: Kind): StoryFields {
  return {
    title: "",
    leaf: null,
    draft: "",
    draft_files: [],
    pinned: false,
    deleted: false,
    system_prompt: "",
    memory: "",
    note: "",
    note_depth: 2,
    character: null,
    persona: null,
    lorebooks: [],
    ban_lists: [],
    bans: [],
    preset: null,
    sampler: kind === "chat" ? {} : { max_length: 200 },
    thinking: null,
    template: "",
    instruct: false,
    fill_in: false,
    lore_budget: 0,
    lore_scan_depth: 4,
    lore_place: "end",
    scores: kind !== "chat",
    ui: {},
  };
}

export function titleOf(story: { kind: Kind; title: string }): string {
  return story.title || `New ${story.kind}`;
}
