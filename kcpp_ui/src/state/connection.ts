import { batch, signal } from "@preact/signals";
import { eventsOf } from "../api/events";
import { CLIENT, request, ServerError, unreachable } from "../api/http";
import type { AppEvent, StoryEvent } from "../api/types";
import { toastError } from "../controls/toast";
import { controls, library, preferences, stories } from "./server";

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 3000;
/** A browser keeps six connections to a server, so hidden tabs must give theirs up. */
const HIDDEN_MS = 3000;

/** Why the event stream is down, or null. */
export const connectionFailure = signal<ServerError | null>(null);

let subject: { story: string | null; receive: (event: StoryEvent) => void } | null = null;
let connection: AbortController | null = null;
let isStale = true;
let hiddenTimer: number | undefined;

/** Moves the tab's one event stream to a story, or to none. Each connection begins with the whole story. */
export function follow(story: string | null, receive: (event: StoryEvent) => void): void {
  subject = { story, receive };
  connectionFailure.value = null;
  reconnect();
}

export async function reconnect(): Promise<void> {
  connection?.abort();
  if (!subject) return;
  const { story, receive } = subject;
  connection = new AbortController();
  const { signal } = connection;
  let retryMs = FIRST_RETRY_MS;
  while (!signal.aborted) {
    try {
      const response = await request(`/app/events${story ? `?story=${encodeURIComponent(story)}` : ""}`, { signal });
      if (isStale) for (const each of [stories, library, controls, preferences]) each.refresh();
      else stories.refresh();
      isStale = false;
      for await (const events of eventsOf(response)) {
        if (signal.aborted) return;
        batch(() => {
          connectionFailure.value = null;
          for (const event of events) dispatch(event, receive);
        });
        if (events.length > 0) retryMs = FIRST_RETRY_MS;
      }
      unreachable();
    } catch (error) {
      if (signal.aborted) return;
      isStale = true;
      const failure = error instanceof ServerError ? error : new ServerError(String(error), 0);
      // A break that the first new try mends is not worth a warning.
      if (retryMs > FIRST_RETRY_MS || !failure.isPassing) connectionFailure.value = failure;
      if (failure.status === 404) for (const each of [stories, controls]) each.refresh();
      if (!failure.isPassing) return;
    }
    await new Promise((resolve) => window.setTimeout(resolve, retryMs));
    retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
  }
}

function dispatch(event: AppEvent, receive: (event: StoryEvent) => void): void {
  switch (event.type) {
    case "stories":
      stories.refresh();
      break;
    case "library":
      library.refresh();
      break;
    case "status":
      controls.refresh();
      break;
    case "preferences":
      if (event.client !== CLIENT) preferences.refresh();
      break;
    case "unsaved":
      toastError(`The reply is not saved yet, and the server keeps trying. ${event.message}`);
      break;
    case "opened":
    case "changed":
    case "reading":
    case "text":
      receive(event);
  }
}

document.addEventListener("visibilitychange", () => {
  window.clearTimeout(hiddenTimer);
  if (document.hidden) pauseSoon();
  else if (connection?.signal.aborted) reconnect();
});
if (document.hidden) pauseSoon();

function pauseSoon(): void {
  hiddenTimer = window.setTimeout(() => {
    isStale = true;
    connection?.abort();
  }, HIDDEN_MS);
}
