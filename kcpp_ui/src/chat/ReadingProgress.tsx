import type { TreeNode } from "../state/tree";
import { count, duration } from "../util/words";

/** Draws nothing unless the node's prompt is being read. */
export function ReadingProgress({ node }: { node: TreeNode }) {
  const reading = node.reading.value;
  if (!reading) return null;
  const { read_tokens: read, seconds } = reading;
  const total = reading.prompt_tokens - reading.reused_tokens;
  if (read >= total) return null;
  return (
    <span class="reading">
      <progress aria-label="Reading the prompt" max={total} value={read} />
      Reading {count(total, "token")}
      {read > 0 && seconds > 0 && ` · ${duration(((total - read) * seconds) / read)} left`}
    </span>
  );
}
