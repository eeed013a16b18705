import { toastError } from "../controls/toast";
import { isSidebarOpen, setSidebarOpen, togglePanel } from "../state/layout";
import { openStory, startNew } from "../state/navigation";
import { isComposing, MODIFIER } from "../util/input";

export function showPreferences(tab: "General" | "Shortcuts"): void {
  import("../settings/Preferences").then((module) => module.showPreferences(tab)).catch(toastError);
}

/** Run once the page has been drawn again. */
function focusSoon(selector: string): void {
  window.setTimeout(() => document.querySelector<HTMLElement>(selector)?.focus());
}

/** By the key that is pressed with Ctrl or ⌘; a capital stands for Shift. */
export const SHORTCUTS: Record<string, { label: string; run: () => void }> = {
  O: { label: "New chat", run: () => startNew("chat") },
  k: {
    label: "Search",
    run() {
      setSidebarOpen(true);
      focusSoon(".sidebar [type=search]");
    },
  },
  b: { label: "Show or hide the sidebar", run: () => setSidebarOpen(!isSidebarOpen()) },
  ",": {
    label: "Show or hide the settings",
    run() {
      togglePanel();
      focusSoon(".panel [aria-selected=true]");
    },
  },
  "/": { label: "Show these shortcuts", run: () => showPreferences("Shortcuts") },
};

export function keysOf(key: string): string {
  return `${MODIFIER}+${/[A-Z]/.test(key) ? "Shift+" : ""}${key.toUpperCase()}`;
}

export function listenForShortcuts(): void {
  window.addEventListener("keydown", (event) => {
    // A browser's autofill sends this event with no key.
    if (!event.key || event.defaultPrevented || isComposing(event) || document.querySelector("dialog[open]")) return;
    // On a Mac, Ctrl with a letter edits text.
    const isCommand = MODIFIER === "⌘" ? event.metaKey : event.ctrlKey;
    if (event.key === "Escape") {
      openStory.peek()?.stop().catch(toastError);
    } else if (isCommand && !event.altKey) {
      const shortcut = SHORTCUTS[event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase()];
      if (!shortcut) return;
      event.preventDefault();
      shortcut.run();
    }
  });
}
