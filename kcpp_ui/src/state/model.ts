import { type ReadonlySignal, signal } from "@preact/signals";
import { fetchModelName } from "../api/models";

/** Undefined until the server has been asked, and null while it does not answer. */
export type ModelName = ReadonlySignal<string | null | undefined>;

/** Asks again around every reply, since the server may have gone or come back with another model. */
export function watchModelName(isReplying: ReadonlySignal<boolean>): ModelName {
  const name = signal<string | null | undefined>(undefined);
  isReplying.subscribe(async () => {
    name.value = await fetchModelName().catch(() => null);
  });
  return name;
}
