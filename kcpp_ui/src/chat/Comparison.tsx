import { Button } from "../controls/Button";
import { Markdown } from "../markdown/Markdown";
import type { TreeNode } from "../state/tree";
import { focusMainInput } from "../util/input";
import type { Chat } from "./chat";
import { ReplyStatus } from "./ReplyStatus";
import { Thinking } from "./Thinking";

/** Versions of a message side by side, perhaps all still growing. */
export function Comparison({ chat, chosen }: { chat: Chat; chosen: TreeNode }) {
  const compared = chat.compared.value;
  return (
    <div class="comparison">
      {chat
        .versionsOf(chosen)
        .map(
          (node, place) =>
            compared.includes(node.id) && (
              <Candidate key={node.id} chat={chat} node={node} number={place + 1} isChosen={node === chosen} />
            ),
        )}
    </div>
  );
}

function Candidate({
  chat,
  node,
  number,
  isChosen,
}: {
  chat: Chat;
  node: TreeNode;
  number: number;
  isChosen: boolean;
}) {
  const data = node.data.value;
  function choose() {
    if (isChosen) chat.compared.value = [];
    else chat.choose(node);
    focusMainInput();
  }
  return (
    <article
      class={isChosen ? "message chosen" : "message"}
      aria-label={`Version ${number}`}
      aria-busy={data.status === "writing"}
    >
      <div class="field-line">
        <span class="help">Version {number}</span>
        <Button aria-label={`Choose version ${number}`} onClick={choose}>
          Choose
        </Button>
      </div>
      {data.reasoning?.trim() && <Thinking data={data} />}
      <Markdown text={data.text} />
      {data.role === "assistant" && <ReplyStatus chat={chat} node={node} isLast={false} />}
    </article>
  );
}
