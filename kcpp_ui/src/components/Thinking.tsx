import { useSignal } from "@preact/signals";
import { Icon } from "../controls/Icon";
import { GrowingText } from "../markdown/GrowingText";

/** Open until the answer begins, unless the reader has chosen otherwise. */
export function Thinking({ text, isAnswered }: { text: string; isAnswered: boolean }) {
  const chosen = useSignal<boolean | null>(null);
  const isOpen = chosen.value ?? !isAnswered;
  const toggle = () => {
    chosen.value = !isOpen;
  };
  return (
    <div class="thinking">
      <button type="button" aria-expanded={isOpen} onClick={toggle}>
        <Icon name="chevron" />
        Thinking
      </button>
      {isOpen && (
        <p dir="auto">
          <GrowingText text={text.trim()} />
        </p>
      )}
    </div>
  );
}
