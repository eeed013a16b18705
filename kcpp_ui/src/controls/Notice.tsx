import type { ComponentChildren } from "preact";
import { Icon } from "./Icon";

/** A failure that stays in place. Its children are the buttons that offer a way on. */
export function Notice({ text, children }: { text: string; children?: ComponentChildren }) {
  return (
    <div class="notice">
      <Icon name="alert" />
      <p role="alert">{text}</p>
      {children}
    </div>
  );
}
