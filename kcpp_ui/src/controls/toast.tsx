import { signal } from "@preact/signals";
import { createPortal } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Button, IconButton } from "./Button";
import { Icon } from "./Icon";
import { modals } from "./use-modal";

const NOTE_MS = 5000;
const OFFER_MS = 12_000;
const MOST_AT_ONCE = 4;

interface Toast {
  key: number;
  text: string;
  isError: boolean;
  action?: { label: string; run: () => void };
}

const toasts = signal<Toast[]>([]);
let count = 0;

function show(toast: Omit<Toast, "key">) {
  const others = toasts.peek().filter((each) => each.action || each.text !== toast.text);
  toasts.value = [...others, { ...toast, key: count++ }].slice(-MOST_AT_ONCE);
}

/** A passing note, perhaps with an offer such as Undo. */
export function toast(text: string, action?: Toast["action"]): void {
  show({ text, action, isError: false });
}

/** Stays until it is dismissed. Fit for `.catch(toastError)`. */
export function toastError(error: unknown): void {
  show({ text: error instanceof Error ? error.message : String(error), isError: true });
}

export function Toasts() {
  const list = (
    <section class="toasts" aria-label="Notices" aria-live="polite">
      {toasts.value.map((each) => (
        <ToastView key={each.key} toast={each} />
      ))}
    </section>
  );
  const modal = modals.value.at(-1);
  return modal ? createPortal(list, modal) : list;
}

function ToastView({ toast }: { toast: Toast }) {
  const { text, isError, action } = toast;
  const [isHeld, setHeld] = useState(false);

  function dismiss() {
    toasts.value = toasts.value.filter((each) => each !== toast);
  }

  useEffect(() => {
    if (isError || isHeld) return undefined;
    const timer = window.setTimeout(dismiss, action ? OFFER_MS : NOTE_MS);
    return () => window.clearTimeout(timer);
  }, [isHeld]);

  const hold = () => setHeld(true);
  const letGo = () => setHeld(false);
  const holding = { onPointerEnter: hold, onPointerLeave: letGo, onFocusIn: hold, onFocusOut: letGo };
  return (
    <div class={isError ? "toast failure" : "toast"} {...holding}>
      {isError && <Icon name="alert" />}
      <p role={isError ? "alert" : undefined}>{text}</p>
      {action && (
        <Button
          onClick={() => {
            dismiss();
            action.run();
          }}
        >
          {action.label}
        </Button>
      )}
      <IconButton icon="close" label="Dismiss" onClick={dismiss} />
    </div>
  );
}
