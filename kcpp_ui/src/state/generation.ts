import { type PromptMessage, streamCompletion } from "../api/completions";
import { throttle } from "../util/throttle";
import type { Reply, ReplyStatus } from "./message";

/** A fast model sends many tokens in a frame; drawing each one would only slow the page. */
const REDRAW_INTERVAL_MS = 30;

/** Streams onto the end of `reply` and records how that ended. Returns a function that stops it at once. */
export function generate(reply: Reply, prompt: PromptMessage[]): () => void {
  const connection = new AbortController();
  const continued = reply.text.value !== "";
  let received = reply.text.value;

  const redraw = throttle(() => {
    reply.text.value = received;
  }, REDRAW_INTERVAL_MS);

  function end(status: ReplyStatus) {
    if (connection.signal.aborted) return;
    connection.abort();
    redraw.flush();
    reply.status.value = status;
  }

  reply.status.value = { kind: "streaming" };
  streamCompletion(prompt, connection.signal, (text) => {
    received += text;
    redraw.schedule();
  }).then(
    (completion) => end({ kind: "finished", continued, ...completion }),
    (error: Error) => end({ kind: "failed", cause: error.message }),
  );
  return () => end({ kind: "stopped" });
}
