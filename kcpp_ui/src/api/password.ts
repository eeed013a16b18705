import { signal } from "@preact/signals";

const KEY = "kcpp.password";

/** Why the user is being asked for the server's password, or null. */
export const passwordNeed = signal<"missing" | "wrong" | null>(null);

let password = load();
let waiting: (() => void)[] = [];

export function currentPassword(): string {
  return password;
}

/** A header holds bytes, and the server reads them as UTF-8. */
export function bearer(key: string): string {
  return `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
}

/** Sends the password with the request. While the server refuses it, asks the user and tries again. */
export async function fetchWithPassword(path: string, init?: RequestInit): Promise<Response> {
  for (;;) {
    const sent = password;
    const headers = new Headers(init?.headers);
    if (sent) headers.set("Authorization", bearer(sent));
    const response = await fetch(path, { ...init, headers });
    // A proxy's own sign-in is the browser's business.
    if (response.status !== 401 || response.headers.get("WWW-Authenticate") !== "Bearer") {
      if (waiting.length === 0) passwordNeed.value = null;
      return response;
    }
    if (sent !== password) continue;
    passwordNeed.value = sent ? "wrong" : "missing";
    await new Promise<void>((resolve) => waiting.push(resolve));
  }
}

/** Keeps it for as long as the tab is open. */
export function enterPassword(entered: string): void {
  password = entered.trim();
  try {
    sessionStorage.setItem(KEY, password);
  } catch {
    // Without storage, a reload asks again.
  }
  const retries = waiting;
  waiting = [];
  for (const retry of retries) retry();
}

function load(): string {
  try {
    return sessionStorage.getItem(KEY) ?? "";
  } catch {
    return "";
  }
}
