import { signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";

/** The open dialogs and drawers, the topmost last. Nothing outside that one can be used. */
export const modals = signal<readonly HTMLDialogElement[]>([]);

/** Attributes for a `<dialog>` that is modal for as long as it is drawn. Escape or a click outside calls `onClose`. */
export function useModal(onClose: () => void) {
  const ref = useRef<HTMLDialogElement>(null);
  const wasPressedOutside = useRef(false);

  useLayoutEffect(() => {
    const dialog = ref.current;
    if (!dialog) return undefined;
    dialog.showModal();
    if (!dialog.matches(".popover")) modals.value = [...modals.peek(), dialog];
    dialog.querySelector<HTMLElement>("[data-autofocus]")?.focus();
    return () => {
      modals.value = modals.peek().filter((each) => each !== dialog);
      // Closing it, and not only removing it, gives the focus back.
      dialog.close();
    };
  }, []);

  return {
    ref,
    onCancel(event: Event) {
      // A file chooser inside sends this event too.
      if (event.target !== ref.current) return;
      event.preventDefault();
      onClose();
    },
    // A selection that is dragged out of the dialog also ends in a click outside.
    onPointerDown(event: PointerEvent) {
      wasPressedOutside.current = event.target === ref.current;
    },
    onClick(event: MouseEvent) {
      if (wasPressedOutside.current && event.target === ref.current) onClose();
    },
  };
}
