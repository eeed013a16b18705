import { batch, computed, signal } from "@preact/signals";
import { generate } from "./generation";
import { createReply, createUserMessage, type Message, type Reply } from "./message";
import { toPrompt } from "./prompt";

/** One conversation and everything that the user can do to it. Only its last reply can be streaming. */
export class Chat {
  readonly messages = signal<readonly Message[]>([]);
  readonly draft = signal("");
  /** What "New chat" last put aside, so that a stray click loses nothing. */
  readonly previous = signal<readonly Message[]>([]);

  readonly lastReply = computed(() => {
    const last = this.messages.value.at(-1);
    return last?.role === "assistant" ? last : null;
  });
  readonly isReplying = computed(() => this.lastReply.value?.status.value.kind === "streaming");
  readonly canSend = computed(() => !this.isReplying.value && this.draft.value.trim() !== "");

  private stopGeneration: (() => void) | null = null;

  send(): void {
    if (!this.canSend.value) return;
    const reply = createReply();
    batch(() => {
      this.messages.value = [...this.messages.value, createUserMessage(this.draft.value.trimEnd()), reply];
      this.draft.value = "";
    });
    this.write(reply);
  }

  /** Picks the last reply up where it ended, keeping its text. */
  resume(): void {
    const reply = this.lastReply.value;
    if (reply && !this.isReplying.value) this.write(reply);
  }

  stop(): void {
    this.stopGeneration?.();
  }

  startNew(): void {
    if (this.messages.value.length === 0) return;
    this.stop();
    batch(() => {
      this.previous.value = this.messages.value;
      this.messages.value = [];
    });
  }

  restorePrevious(): void {
    batch(() => {
      this.messages.value = this.previous.value;
      this.previous.value = [];
    });
  }

  private write(reply: Reply): void {
    this.stopGeneration = generate(reply, toPrompt(this.messages.value));
  }
}
