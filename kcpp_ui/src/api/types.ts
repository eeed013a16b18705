// The JSON of the routes under /app/. Offsets are in UTF-16 units, and times in Unix seconds.

export type Kind = "chat" | "story" | "adventure";
export type Ban = string | { phrase?: string; pattern?: string; whole_word?: boolean; keep?: number };
export type Sampler = Record<string, unknown>;

/** Each is set whole, and conflicts on its own. */
export interface StoryFields {
  title: string;
  leaf: string | null;
  draft: string;
  draft_files: string[];
  pinned: boolean;
  deleted: boolean;
  system_prompt: string;
  memory: string;
  note: string;
  note_depth: number;
  character: string | null;
  persona: string | null;
  lorebooks: string[];
  ban_lists: string[];
  bans: Ban[];
  preset: string | null;
  /** Overrides the preset, which overrides the server's defaults. */
  sampler: Sampler;
  thinking: boolean | null;
  template: string;
  instruct: boolean;
  fill_in: boolean;
  lore_budget: number;
  lore_scan_depth: number;
  lore_place: "end" | "as_written";
  scores: boolean;
  /** Stored as it is. Never conflicts. */
  ui: Record<string, unknown>;
}

export interface StorySummary {
  id: string;
  kind: Kind;
  title: string;
  pinned: boolean;
  character: string | null;
  created: number;
  updated: number;
  writing: boolean;
}

export interface SearchResult extends StorySummary {
  node: string | null;
  snippet: { text: string; hit: boolean }[];
}

/** A chat's message, or a splice on the text of a story's parent node. */
export interface NewNode {
  id: string;
  parent: string | null;
  role: "user" | "assistant" | "system";
  text: string;
  at?: number | null;
  remove?: number;
  files?: string[];
  reasoning?: string;
  name?: string;
}

export interface NodeData extends NewNode {
  created: number;
  /** Absent once complete. "unfinished" means that the server died. */
  status?: "writing" | "unfinished" | "stopped" | "length" | "error";
  error?: string;
  /** Shown, but left out of the prompt. */
  hidden?: boolean;
  removed?: boolean;
  /** The texts before edits in place, oldest first. */
  earlier?: string[];
  scored?: boolean;
  stats?: Stats;
}

export interface NodeUpdate {
  id: string;
  text?: string;
  hidden?: boolean;
  removed?: boolean;
}

export interface Stats {
  model: string;
  seed: number;
  prompt_tokens: number;
  reused_tokens: number;
  approximate_tokens: number;
  read_tokens: number;
  generated_tokens: number;
  reasoning_tokens: number;
  prompt_seconds: number;
  generation_seconds: number;
  reasoning_seconds: number;
  tokens_per_second: number;
  drafted_tokens: number;
  accepted_drafts: number;
  /** By banned phrase. */
  rewinds: Record<string, number>;
}

export interface Reading {
  prompt_tokens: number;
  reused_tokens: number;
  read_tokens: number;
  seconds: number;
}

export interface FileInfo {
  id: string;
  name: string;
  kind: "text" | "image" | "audio";
  type: string;
  size: number;
}

export interface Change {
  set?: Partial<StoryFields>;
  /** Does not move the leaf. */
  add?: NewNode[];
  update?: NodeUpdate[];
}

export interface Generation {
  replies?: string[];
  parent?: string | null;
  /** What each reply starts with. */
  text?: string;
  scores_from?: string;
  at?: number | null;
  remove?: number;
  continue?: string;
  length?: number;
}

export interface Opened {
  story: StoryFields & { id: string; kind: Kind; rev: number };
  nodes: NodeData[];
  files: Record<string, FileInfo>;
}

export interface Changed {
  rev: number;
  client: string;
  set: Partial<StoryFields>;
  nodes: NodeData[];
  files: Record<string, FileInfo>;
}

export interface Conflict {
  rev: number;
  /** Their values, by field name or by "node:ID". */
  fields: Record<string, unknown>;
}

export type StoryEvent =
  | ({ type: "opened" } & Opened)
  | ({ type: "changed" } & Changed)
  | ({ type: "reading"; node: string } & Reading)
  | { type: "text"; node: string; text: string; reasoning: string; tokens: unknown[] };

export type AppEvent =
  | StoryEvent
  | { type: "ready" | "stories" | "library" | "status" }
  | { type: "preferences"; client: string }
  | { type: "unsaved"; message: string };

export type ItemKind = "character" | "persona" | "lorebook" | "preset" | "ban_list";

export interface ItemSummary {
  id: string;
  kind: ItemKind;
  name: string;
  avatar: string | null;
  summary: string;
  built_in: boolean;
  rev: number;
  updated: number;
}

export interface Item<Data> extends ItemSummary {
  deleted: boolean;
  data: Data;
}

export interface Control {
  name: string;
  label: string;
  help: string;
  type: "number" | "integer" | "boolean" | "text" | "texts" | "json";
  default: unknown;
  min?: number;
  max?: number;
  slider?: { min: number; max: number; step: number };
  basic: boolean;
}

export interface Controls {
  groups: { name: string; controls: Control[] }[];
  templates: string[];
  model: { name: string; can_think: boolean; images: boolean; audio: boolean } | null;
  troubles: string[];
}

export interface Imported {
  format: string;
  stories: StorySummary[];
  items: ItemSummary[];
  notes: string[];
}
