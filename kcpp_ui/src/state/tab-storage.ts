import { effect, type ReadonlySignal, signal } from "@preact/signals";
import { throttle } from "../util/throttle";
import type { Chat } from "./chat";
import { createReply, createUserMessage, type Message, type ReplyStatus } from "./message";

const KEY = "kcpp.chat";
const VERSION = 1;
const SAVE_INTERVAL_MS = 500;

type SavedMessage =
  { role: "user"; text: string } | { role: "assistant"; text: string; thinking?: string; status: ReplyStatus };

interface SavedChat {
  version: number;
  draft: string;
  messages: SavedMessage[];
  previous: SavedMessage[];
}

/** Fills `chat` from this tab's storage and saves every later change. The result is true while saving fails. */
export function keepInTab(chat: Chat): ReadonlySignal<boolean> {
  load(chat);

  const saveFailed = signal(false);
  const saving = throttle(() => {
    saveFailed.value = !save(chat);
  }, SAVE_INTERVAL_MS);

  effect(() => {
    // Reading these subscribes to them; no message but the last reply ever changes.
    const reply = chat.lastReply.value;
    void [chat.draft.value, chat.messages.value, reply?.text.value, reply?.thinking.value, reply?.status.value];
    saving.schedule();
  });
  window.addEventListener("pagehide", saving.flush);
  // A phone may discard a hidden tab without a pagehide.
  document.addEventListener("visibilitychange", saving.flush);
  return saveFailed;
}

function save(chat: Chat): boolean {
  const saved: SavedChat = {
    version: VERSION,
    draft: chat.draft.value,
    messages: chat.messages.value.map(toSaved),
    previous: chat.previous.value.map(toSaved),
  };
  try {
    sessionStorage.setItem(KEY, JSON.stringify(saved));
    return true;
  } catch {
    return false;
  }
}

function load(chat: Chat): void {
  try {
    const saved: SavedChat | null = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
    if (saved?.version !== VERSION) return;
    chat.messages.value = saved.messages.map(fromSaved);
    chat.previous.value = saved.previous.map(fromSaved);
    chat.draft.value = saved.draft;
  } catch (error) {
    console.warn("The saved chat could not be read.", error);
  }
}

function toSaved(message: Message): SavedMessage {
  const text = message.text.value;
  if (message.role === "user") return { role: "user", text };
  return { role: "assistant", text, thinking: message.thinking.value, status: message.status.value };
}

function fromSaved(saved: SavedMessage): Message {
  if (saved.role === "user") return createUserMessage(saved.text);
  return createReply(
    saved.text,
    saved.status.kind === "streaming" ? { kind: "interrupted" } : saved.status,
    saved.thinking,
  );
}
