import { type Signal, signal } from "@preact/signals";
import type { Completion } from "../api/completions";

export type ReplyStatus =
  | { kind: "streaming" }
  /** `continued`: the counts cover only the part written after Continue or Retry. */
  | ({ kind: "finished"; continued: boolean } & Completion)
  | { kind: "stopped" }
  /** The page went away while the reply streamed. */
  | { kind: "interrupted" }
  | { kind: "failed"; cause: string };

export interface UserMessage {
  readonly id: number;
  readonly role: "user";
  readonly text: Signal<string>;
}

/** Text and status are signals of their own, so that new text redraws one reply however long the chat is. */
export interface Reply {
  readonly id: number;
  readonly role: "assistant";
  readonly text: Signal<string>;
  readonly thinking: Signal<string>;
  readonly status: Signal<ReplyStatus>;
}

export type Message = UserMessage | Reply;

let nextId = 0;

export function createUserMessage(text: string): UserMessage {
  return { id: nextId++, role: "user", text: signal(text) };
}

export function createReply(text = "", status: ReplyStatus = { kind: "streaming" }, thinking = ""): Reply {
  return { id: nextId++, role: "assistant", text: signal(text), thinking: signal(thinking), status: signal(status) };
}
