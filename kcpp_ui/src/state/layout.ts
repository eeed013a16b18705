// Choices that suit a device more than a user, and so stay in the browser.
import { effect, type ReadonlySignal, type Signal, signal } from "@preact/signals";

function remembered<Value extends string>(key: string, values: readonly [Value, ...Value[]]): Signal<Value> {
  const choice = signal(values[0]);
  try {
    choice.value = values.find((value) => value === localStorage.getItem(key)) ?? values[0];
  } catch {
    // Without storage, the choice lasts until a reload.
  }
  choice.subscribe((value) => {
    try {
      localStorage.setItem(key, value);
    } catch {
      // Likewise.
    }
  });
  return choice;
}

function media(query: string): ReadonlySignal<boolean> {
  const list = matchMedia(query);
  const matches = signal(list.matches);
  list.addEventListener("change", () => (matches.value = list.matches));
  return matches;
}

export const theme = remembered("kcpp.theme", ["system", "light", "dark"]);
const prefersDark = media("(prefers-color-scheme: dark)");
effect(() => {
  const bySystem = prefersDark.value ? "dark" : "light";
  document.documentElement.dataset.theme = theme.value === "system" ? bySystem : theme.value;
});

/** On a narrow screen, the sidebar and the side panel are drawers over the main view. */
export const isNarrow = media("(max-width: 62rem)");
const dockedSidebar = remembered("kcpp.sidebar", ["open", "closed"]);
const isDrawerOpen = signal(false);

export function isSidebarOpen(): boolean {
  return isNarrow.value ? isDrawerOpen.value : dockedSidebar.value === "open";
}

export function setSidebarOpen(isOpen: boolean): void {
  if (isNarrow.value) isDrawerOpen.value = isOpen;
  else dockedSidebar.value = isOpen ? "open" : "closed";
}

export function closeDrawer(): void {
  isDrawerOpen.value = false;
}

export const PANEL_TABS = ["Settings", "Context"] as const;
/** The side panel's tab, or null while it is closed. */
export const panel = signal<(typeof PANEL_TABS)[number] | null>(null);

export function togglePanel(): void {
  panel.value = panel.value ? null : "Settings";
}

const REMOTE_IMAGES = "kcpp_remote_images=1";
/** A cookie, because the server must know it to choose the page's security policy. */
export const allowsRemoteImages = document.cookie.split("; ").includes(REMOTE_IMAGES);

export function setRemoteImages(areAllowed: boolean): void {
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS
  document.cookie = `${REMOTE_IMAGES}; path=/; samesite=strict; max-age=${areAllowed ? 365 * 86_400 : 0}`;
  location.reload();
}
