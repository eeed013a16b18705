export function isTouchScreen(): boolean {
  return matchMedia("(pointer: coarse)").matches;
}

/** Whether the key belongs to an input method. Safari ends the composition first and marks the key only by code 229. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === 229;
}

/** For controls that vanish once used. On a touch screen it would raise the keyboard over the text, so it does nothing. */
export function focusMainInput(): void {
  if (!isTouchScreen()) document.querySelector<HTMLElement>("[data-main-input], main [contenteditable=true]")?.focus();
}

export const MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";

export function hasModifier(event: KeyboardEvent | MouseEvent): boolean {
  return event.ctrlKey || event.metaKey;
}
