import logo from "../../../embd_res/icon.svg";
import { Icon } from "../controls/Icon";
import type { ModelName } from "../state/model";

interface Props {
  modelName: ModelName;
  isEmpty: boolean;
  onNewChat: () => void;
}

export function Header({ modelName, isEmpty, onNewChat }: Props) {
  const name = modelName.value;
  return (
    <header class="header">
      <img src={logo} alt="" width="26" height="26" />
      <h1>kcpp</h1>
      <span class="model-name" title={name ?? undefined}>
        {name === null ? "Not connected" : name}
      </span>
      <button type="button" class="button" disabled={isEmpty} onClick={onNewChat}>
        <Icon name="plus" />
        New chat
      </button>
    </header>
  );
}
