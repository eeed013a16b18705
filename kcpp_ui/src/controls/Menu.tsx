import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { Button, type ButtonKind, IconButton } from "./Button";
import { Icon, type IconName } from "./Icon";
import { useModal } from "./use-modal";

const GAP_PX = 4;
const MARGIN_PX = 8;

interface PopoverProps {
  label: string;
  /** It opens below this, or above where there is no room. */
  anchor: DOMRect;
  onClose: () => void;
  children: ComponentChildren;
}

function Popover({ label, anchor, onClose, children }: PopoverProps) {
  const modal = useModal(onClose);
  useLayoutEffect(() => {
    const box = modal.ref.current;
    if (!box) return;
    const { offsetWidth: width, offsetHeight: height } = box;
    const fitsBelow = anchor.bottom + GAP_PX + height + MARGIN_PX <= innerHeight;
    const left = anchor.left + width + MARGIN_PX <= innerWidth ? anchor.left : anchor.right - width;
    box.style.left = `${Math.max(MARGIN_PX, left)}px`;
    box.style.top = `${Math.max(MARGIN_PX, fitsBelow ? anchor.bottom + GAP_PX : anchor.top - GAP_PX - height)}px`;
  });
  return (
    <dialog class="popover" aria-label={label} {...modal}>
      <div>{children}</div>
    </dialog>
  );
}

export interface MenuItem {
  label: string;
  onSelect: () => void;
  icon?: IconName;
  /** Shown at the right: a shortcut, say. */
  hint?: string;
  isChecked?: boolean;
  isDanger?: boolean;
}

/** "-" draws a line, and false is skipped. */
export type MenuEntry = MenuItem | "-" | false;

interface Props {
  label: string;
  /** Asked only when the menu opens. */
  items: () => MenuEntry[];
  icon?: IconName;
  kind?: ButtonKind;
  class?: string;
  /** The button's text. Without it, the button is the icon alone. */
  children?: ComponentChildren;
}

export function Menu({ label, items, icon, children, ...look }: Props) {
  const [anchor, setAnchor] = useState<DOMRect | null>(null);
  const opener = {
    ...look,
    "aria-haspopup": "menu" as const,
    "aria-expanded": anchor !== null,
    onClick: (event: MouseEvent) => setAnchor((event.currentTarget as Element).getBoundingClientRect()),
  };
  return (
    <>
      {children ? (
        <Button icon={icon} {...opener}>
          {children}
        </Button>
      ) : (
        <IconButton icon={icon ?? "more"} label={label} {...opener} />
      )}
      {anchor && (
        <Popover label={label} anchor={anchor} onClose={() => setAnchor(null)}>
          <div role="menu" class="menu" aria-label={label} onKeyDown={moveFocus}>
            {items().map((item, place) =>
              item === "-" ? <hr key={place} /> : item && <Item key={place} {...item} close={() => setAnchor(null)} />,
            )}
          </div>
        </Popover>
      )}
    </>
  );
}

function Item({ label, onSelect, icon, hint, isChecked, isDanger, close }: MenuItem & { close: () => void }) {
  function select(event: MouseEvent) {
    // The focus must be back on the opener before the action moves it, or opens a dialog that remembers it.
    (event.currentTarget as Element).closest("dialog")?.close();
    close();
    onSelect();
  }
  const role =
    isChecked === undefined
      ? ({ role: "menuitem" } as const)
      : ({ role: "menuitemcheckbox", "aria-checked": isChecked } as const);
  return (
    <button type="button" {...role} class={isDanger ? "danger" : ""} onClick={select}>
      {icon && <Icon name={icon} />}
      <span>{label}</span>
      {hint && <small aria-hidden="true">{hint}</small>}
      {isChecked && <Icon name="check" />}
    </button>
  );
}

function moveFocus(event: KeyboardEvent) {
  const items = [...(event.currentTarget as Element).querySelectorAll("button")];
  const place = items.indexOf(document.activeElement as HTMLButtonElement);
  const next = { ArrowDown: place + 1, ArrowUp: place - 1, Home: 0, End: -1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  items.at(next % items.length)?.focus();
}
