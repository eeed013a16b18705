import { signal } from "@preact/signals";
import { type FunctionComponent, h } from "preact";
import { Button } from "./Button";
import { Notice } from "./Notice";

/** Returns a reader that fetches on its first use. Whatever has read it is drawn again when the value arrives. */
export function onDemand<T>(load: () => Promise<T>): () => T | "loading" | "failed" {
  const state = signal<T | "loading" | "failed">("loading");
  let isAsked = false;
  return () => {
    if (!isAsked) {
      isAsked = true;
      load().then(
        (value) => (state.value = value),
        () => (state.value = "failed"),
      );
    }
    return state.value;
  };
}

/** A component whose code is fetched when it is first drawn: `lazy(async () => (await import("./Big")).Big)`. */
export function lazy<Props extends object>(load: () => Promise<FunctionComponent<Props>>): FunctionComponent<Props> {
  const read = onDemand(load);
  return (props) => {
    const component = read();
    if (component === "loading") return null;
    if (component !== "failed") return h(component, props);
    // A browser does not try a failed module again until the page is reloaded.
    return (
      <Notice text="This part of the app could not be loaded.">
        <Button onClick={() => location.reload()}>Reload</Button>
      </Notice>
    );
  };
}
