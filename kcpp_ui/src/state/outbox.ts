import { signal } from "@preact/signals";
import { ServerError } from "../api/http";
import type { Change, Generation } from "../api/types";

const GATHER_MS = 400;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 5000;

export interface Write extends Required<Change> {
  /** The newest revision that had been seen when its first change was made. */
  rev: number;
  generation?: Generation;
}

/** Writes that the server has not confirmed. They go one at a time, in order, and are tried until they succeed. */
export class Outbox {
  readonly writes = signal<readonly Write[]>([]);
  /** Why the first write has not gone through. */
  readonly failure = signal<ServerError | null>(null);
  private sending: Write | null = null;
  private timer: number | undefined;
  private retryMs = FIRST_RETRY_MS;
  private onEmpty: (() => void)[] = [];

  constructor(
    private readonly send: (write: Write) => Promise<void>,
    private readonly afterEach: () => void,
  ) {}

  add({ set = {}, add = [], update = [] }: Change, rev: number, generation?: Generation): void {
    const writes = this.writes.peek();
    const last = writes.at(-1);
    // The server judges whether `continue` is a repeat by the text before this write's changes.
    if (last && last !== this.sending && !last.generation && !generation?.continue) {
      Object.assign(last.set, set);
      last.add.push(...add);
      last.update.push(...update);
      last.generation = generation;
    } else {
      this.writes.value = [...writes, { set: { ...set }, add: [...add], update: [...update], rev, generation }];
    }
    if (this.failure.peek()?.conflict) return;
    if (generation) this.flush();
    else this.timer ??= window.setTimeout(() => this.flush(), GATHER_MS);
  }

  /** Resolves once every write is through. */
  emptied(): Promise<void> {
    if (this.writes.peek().length === 0) return Promise.resolve();
    if (!this.failure.peek()) this.flush();
    return new Promise((resolve) => this.onEmpty.push(resolve));
  }

  /** Replaces the writes, when the user has settled a conflict or a refusal. */
  replace(writes: readonly Write[]): void {
    this.writes.value = writes;
    this.failure.value = null;
    this.flush();
  }

  async flush(): Promise<void> {
    window.clearTimeout(this.timer);
    this.timer = undefined;
    if (this.sending) return;
    for (let write = this.writes.peek()[0]; write; write = this.writes.peek()[0]) {
      this.sending = write;
      try {
        await this.send(write);
      } catch (error) {
        this.fail(error instanceof ServerError ? error : new ServerError(String(error), 400));
        return;
      } finally {
        this.sending = null;
      }
      this.writes.value = this.writes.peek().filter((each) => each !== write);
      this.failure.value = null;
      this.retryMs = FIRST_RETRY_MS;
      this.afterEach();
    }
    for (const resolve of this.onEmpty.splice(0)) resolve();
  }

  private fail(error: ServerError): void {
    this.failure.value = error;
    window.clearTimeout(this.timer);
    this.timer = error.isPassing ? window.setTimeout(() => this.flush(), this.retryMs) : undefined;
    this.retryMs = Math.min(this.retryMs * 2, LAST_RETRY_MS);
  }
}
