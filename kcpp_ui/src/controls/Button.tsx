import type { ButtonHTMLAttributes } from "preact";
import { Icon, type IconName } from "./Icon";

type Attributes = Omit<ButtonHTMLAttributes<HTMLButtonElement>, "class"> & { class?: string };
export type ButtonKind = "plain" | "primary" | "quiet" | "danger";

interface Props extends Attributes {
  kind?: ButtonKind;
  icon?: IconName;
}

export function Button({ kind = "plain", icon, class: extra = "", children, ...attributes }: Props) {
  return (
    <button type="button" class={`button ${kind} ${extra}`} {...attributes}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

/** `label` is its name and its tooltip; `keys` names its shortcut in the tooltip. */
export function IconButton({
  label,
  keys,
  kind = "quiet",
  class: extra = "",
  ...rest
}: Props & { icon: IconName; label: string; keys?: string }) {
  const title = keys ? `${label} (${keys})` : label;
  return <Button kind={kind} class={`icon-only ${extra}`} aria-label={label} title={title} {...rest} />;
}
