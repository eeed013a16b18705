import { batch } from "@preact/signals";
import { type PromptMessage, streamCompletion } from "../api/completions";
import { throttle } from "../util/throttle";
import type { Reply, ReplyStatus } from "./message";

/** A fast model sends many tokens in a frame; drawing each one would only slow the page. */
const REDRAW_INTERVAL_MS = 30;

/** Streams onto the end of `reply` and records how that ended. Returns a function that stops it at once. */
export function generate(reply: Reply, prompt: PromptMessage[]): () => void {
  const connection = new AbortController();
  const received = { text: reply.text.value, thinking: reply.thinking.value };
  const continued = received.text !== "" || received.thinking !== "";

  const redraw = throttle(() => {
    batch(() => {
      reply.text.value = received.text;
      reply.thinking.value = received.thinking;
    });
  }, REDRAW_INTERVAL_MS);

  function end(status: ReplyStatus) {
    if (connection.signal.aborted) return;
    connection.abort();
    redraw.flush();
    reply.status.value = status;
  }

  reply.status.value = { kind: "streaming" };
  streamCompletion(prompt, connection.signal, ({ text, thinking }) => {
    received.text += text;
    received.thinking += thinking;
    redraw.schedule();
  }).then(
    (completion) => end({ kind: "finished", continued, ...completion }),
    (error: Error) => end({ kind: "failed", cause: error.message }),
  );
  return () => end({ kind: "stopped" });
}
