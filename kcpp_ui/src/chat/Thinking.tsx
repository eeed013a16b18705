import { useState } from "preact/hooks";
import type { NodeData } from "../api/types";
import { Icon } from "../controls/Icon";
import { GrowingText } from "../markdown/GrowingText";
import { duration } from "../util/words";

/** Open until the answer begins, unless the reader has chosen otherwise. */
export function Thinking({ data }: { data: NodeData }) {
  const [choice, setChoice] = useState<boolean | null>(null);
  const isOpen = choice ?? data.text === "";
  const seconds = data.stats?.reasoning_seconds;
  return (
    <div class="thinking">
      <button type="button" aria-expanded={isOpen} onClick={() => setChoice(!isOpen)}>
        <Icon name="chevron" />
        Thinking{seconds ? ` · ${duration(seconds)}` : ""}
      </button>
      {isOpen && (
        <p dir="auto">
          <GrowingText text={data.reasoning?.trim() ?? ""} />
        </p>
      )}
    </div>
  );
}
