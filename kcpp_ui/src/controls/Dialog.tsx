import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import { Button, IconButton } from "./Button";
import { TextField } from "./fields";
import { useModal } from "./use-modal";

interface Props {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
  /** Buttons, the main one last. With `onSubmit`, that one is `type="submit"`. */
  footer?: ComponentChildren;
  onSubmit?: () => void;
  wide?: boolean;
}

/** Modal for as long as it is drawn. An element with `data-autofocus` gets the focus. */
export function Dialog({ title, onClose, children, footer, onSubmit, wide }: Props) {
  const titleId = useId();
  function submit(event: Event) {
    event.preventDefault();
    event.stopPropagation();
    onSubmit?.();
  }
  return (
    <dialog class={wide ? "dialog wide" : "dialog"} aria-labelledby={titleId} {...useModal(onClose)}>
      <form onSubmit={submit}>
        <div class="dialog-head">
          <h2 id={titleId}>{title}</h2>
          <IconButton icon="close" label="Close" onClick={onClose} />
        </div>
        <div class="dialog-body stack">{children}</div>
        {footer && <div class="dialog-foot">{footer}</div>}
      </form>
    </dialog>
  );
}

const shown = signal<{ key: number; view: ComponentChildren }[]>([]);
let shownCount = 0;

/** Draws a dialog from outside any component, until it calls `close`. Resolves to what it passed. */
export function showDialog<T = void>(draw: (close: (answer: T) => void) => ComponentChildren): Promise<T> {
  return new Promise((resolve) => {
    const key = shownCount++;
    const view = draw((answer) => {
      shown.value = shown.value.filter((each) => each.key !== key);
      resolve(answer);
    });
    shown.value = [...shown.value, { key, view }];
  });
}

export function Dialogs() {
  return (
    <>
      {shown.value.map(({ key, view }) => (
        <div key={key}>{view}</div>
      ))}
    </>
  );
}

export function askToConfirm(title: string, text: string, action: string): Promise<boolean> {
  return showDialog<boolean>((close) => (
    <Dialog
      title={title}
      onClose={() => close(false)}
      footer={
        <>
          <Button data-autofocus onClick={() => close(false)}>
            Cancel
          </Button>
          <Button kind="danger" onClick={() => close(true)}>
            {action}
          </Button>
        </>
      }
    >
      <p>{text}</p>
    </Dialog>
  ));
}

export function askToDiscard(): Promise<boolean> {
  return askToConfirm("Discard the changes?", "They have not been saved.", "Discard");
}

interface Question {
  title: string;
  label: string;
  action: string;
  initial?: string;
  help?: string;
  isSecret?: boolean;
}

/** Resolves to a line that is not blank, or to null if the user cancels. */
export function askForText(question: Question): Promise<string | null> {
  return showDialog<string | null>((close) => <TextQuestion {...question} close={close} />);
}

function TextQuestion(props: Question & { close: (answer: string | null) => void }) {
  const { title, label, action, initial = "", help, isSecret, close } = props;
  const [text, setText] = useState(initial);
  const footer = (
    <>
      <Button onClick={() => close(null)}>Cancel</Button>
      <Button kind="primary" type="submit">
        {action}
      </Button>
    </>
  );
  return (
    <Dialog
      title={title}
      onClose={() => close(null)}
      onSubmit={() => text.trim() && close(text.trim())}
      footer={footer}
    >
      <TextField label={label} help={help} value={text} onInput={setText} isSecret={isSecret} autofocus />
    </Dialog>
  );
}
