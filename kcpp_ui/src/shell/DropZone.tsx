import { useEffect, useState } from "preact/hooks";
import { attachFiles } from "../chat/attaching";
import { Icon } from "../controls/Icon";
import { openStory } from "../state/navigation";
import { importFiles } from "./importing";

type Target = "attach" | "import";

function targetOf(event: DragEvent): Target {
  return event.target instanceof Element && event.target.closest("[data-drop=attach]") ? "attach" : "import";
}

/** A picture or a text file may be meant for the message or for the library, so a chat offers both. */
export function DropZone() {
  const [target, setTarget] = useState<Target | null>(null);

  useEffect(() => {
    const listeners = new AbortController();
    let depth = 0;
    function on(type: "dragenter" | "dragover" | "dragleave" | "drop", act: (event: DragEvent) => void) {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        act(event);
      };
      window.addEventListener(type, listener, { signal: listeners.signal });
    }
    on("dragenter", (event) => {
      depth++;
      setTarget(targetOf(event));
    });
    on("dragover", (event) => setTarget(targetOf(event)));
    on("dragleave", () => {
      depth = Math.max(0, depth - 1);
      if (depth === 0) setTarget(null);
    });
    on("drop", (event) => {
      depth = 0;
      setTarget(null);
      const files = [...(event.dataTransfer?.files ?? [])];
      const story = openStory.peek();
      if (story && targetOf(event) === "attach") attachFiles(story, files);
      else importFiles(files);
    });
    return () => listeners.abort();
  }, []);

  if (!target) return null;
  return (
    <div class="drop-zone">
      <div class={target === "import" ? "over" : ""}>
        <Icon name="upload" />
        <strong>Import</strong>
        <span>Character cards, lorebooks, saved stories and backups</span>
      </div>
      {openStory.value?.kind === "chat" && (
        <div data-drop="attach" class={target === "attach" ? "over" : ""}>
          <Icon name="attach" />
          <strong>Attach to the message</strong>
        </div>
      )}
    </div>
  );
}
