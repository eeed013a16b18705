import type { AppEvent } from "./types";

/** Yields the server-sent events of each read together, so that a busy page draws them once. Ends on any break. */
export async function* eventsOf(response: Response): AsyncGenerator<AppEvent[]> {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const chunk = await reader.read().catch(() => null);
    if (!chunk || chunk.done) return;
    // Only the new part is searched, since one line can hold a whole story.
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice("data:".length)));
  }
}
