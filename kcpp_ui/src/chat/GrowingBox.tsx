import type { TextareaHTMLAttributes } from "preact";

/** A text box that is as tall as its text. */
export function GrowingBox(props: TextareaHTMLAttributes<HTMLTextAreaElement> & { value: string }) {
  return (
    <div class="growing-box" data-text={props.value}>
      <textarea rows={1} dir="auto" {...props} />
    </div>
  );
}
