// The data of library items. An imported one can have more keys, which are sent back as they came.

export interface Character {
  description: string;
  personality: string;
  scenario: string;
  first_mes: string;
  alternate_greetings: string[];
  mes_example: string;
  system_prompt: string;
  post_history_instructions: string;
  creator_notes: string;
  creator: string;
  character_version: string;
  tags: string[];
  nickname: string;
  book: Lorebook | null;
}

export interface Persona {
  description: string;
}

export interface Lorebook {
  description: string;
  entries: Entry[];
  token_budget: number | null;
  scan_depth: number | null;
  recursive: boolean;
}

export interface Entry {
  name: string;
  content: string;
  keys: string[];
  secondary_keys: string[];
  logic: "any" | "all" | "none" | "not_all";
  veto_keys: string[];
  constant: boolean;
  enabled: boolean;
  order: number;
  position: "before_character" | "after_character" | "depth";
  depth: number;
  scan_depth: number | null;
  case_sensitive: boolean;
  whole_words: boolean;
  probability: number;
}

export const BLANK_BOOK: Lorebook = {
  description: "",
  entries: [],
  token_budget: null,
  scan_depth: null,
  recursive: false,
};

export const BLANK_ENTRY: Entry = {
  name: "",
  content: "",
  keys: [],
  secondary_keys: [],
  logic: "any",
  veto_keys: [],
  constant: false,
  enabled: true,
  order: 100,
  position: "after_character",
  depth: 4,
  scan_depth: null,
  case_sensitive: false,
  whole_words: true,
  probability: 100,
};

const BLANK_CHARACTER: Character = {
  description: "",
  personality: "",
  scenario: "",
  first_mes: "",
  alternate_greetings: [],
  mes_example: "",
  system_prompt: "",
  post_history_instructions: "",
  creator_notes: "",
  creator: "",
  character_version: "",
  tags: [],
  nickname: "",
  book: null,
};

export const BLANKS = { character: BLANK_CHARACTER, persona: { description: "" }, lorebook: BLANK_BOOK };
export type LibraryKind = keyof typeof BLANKS;
