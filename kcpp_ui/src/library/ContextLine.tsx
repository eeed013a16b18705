import { useComputed } from "@preact/signals";
import type { Story } from "../state/story";
import { previewOf } from "./preview";
import "./context.css";

/** Stands before each message of a chat, and shows at the oldest one that the model still reads. */
export function ContextLine({ story, node }: { story: Story; node: string }) {
  const isHere = useComputed(() => {
    const oldest = previewOf(story).value?.oldest;
    return oldest?.node === node && oldest.dropped > 0;
  });
  return isHere.value ? <p class="context-line">The model reads from here</p> : null;
}
