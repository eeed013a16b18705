import { useLayoutEffect, useRef } from "preact/hooks";

/** Attributes for a `<dialog>` that is modal for as long as it is drawn. Escape or a click outside calls `onClose`. */
export function useModal(onClose: () => void) {
  const ref = useRef<HTMLDialogElement>(null);
  const wasPressedOutside = useRef(false);

  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("[data-autofocus]")?.focus();
    // Closing it, and not only removing it, gives the focus back.
    return () => dialog?.close();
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
