import { useState } from "preact/hooks";
import type { NodeData } from "../api/types";
import { Button } from "../controls/Button";
import { Markdown } from "../markdown/Markdown";
import { ContextLine, TokenView } from "../shell/parts";
import { fileUrl } from "../state/files";
import { itemWithId } from "../state/server";
import type { Story } from "../state/story";
import type { TreeNode } from "../state/tree";
import { Attachment } from "./Attachment";
import { Comparison } from "./Comparison";
import type { Chat } from "./chat";
import { MessageActions, Versions } from "./MessageActions";
import { MessageEditor } from "./MessageEditor";
import { ReplyStatus } from "./ReplyStatus";
import { Thinking } from "./Thinking";

const ROLE_NAMES = { user: "You", assistant: "Reply", system: "System" };

export function Message({ chat, node, isLast }: { chat: Chat; node: TreeNode; isLast: boolean }) {
  const [showsTokens, setShowsTokens] = useState(false);
  const { story } = chat;
  const data = node.data.value;
  const { role, text, reasoning = "", files = [], status } = data;

  if (data.removed) return chat.versionsOf(node).length > 1 ? <Deleted chat={chat} node={node} /> : null;
  if (chat.compared.value.includes(node.id)) return <Comparison chat={chat} chosen={node} />;

  const isEditing = chat.editing.value === node;
  function body() {
    if (isEditing) return <MessageEditor chat={chat} node={node} />;
    if (role !== "assistant") {
      return (
        text && (
          <div class="bubble" dir="auto">
            {text}
          </div>
        )
      );
    }
    return <div data-bannable>{showsTokens ? <TokenView story={story} node={node} /> : <Markdown text={text} />}</div>;
  }

  return (
    <>
      <ContextLine story={story} node={node.id} />
      <article
        class={`message ${role} ${data.hidden ? "left-out" : ""}`}
        data-node={node.id}
        aria-label={ROLE_NAMES[role]}
        aria-busy={status === "writing"}
      >
        <Speaker story={story} data={data} />
        {files.length > 0 && (
          <ul class="attachments" aria-label="Attachments">
            {files.map((id) => (
              <Attachment key={id} id={id} />
            ))}
          </ul>
        )}
        {reasoning.trim() !== "" && <Thinking key={node.id} data={data} />}
        {body()}
        {data.hidden && <p class="help">The model does not see this message.</p>}
        {role === "assistant" && !isEditing && <ReplyStatus chat={chat} node={node} isLast={isLast} />}
        {!isEditing && <MessageActions {...{ chat, node, isLast, showsTokens, setShowsTokens }} />}
      </article>
    </>
  );
}

function Speaker({ story, data }: { story: Story; data: NodeData }) {
  const character = data.role === "assistant" ? itemWithId(story.get("character")) : undefined;
  const name = data.name || character?.name || (data.role === "system" && "System");
  if (!name) return null;
  const avatar = character?.avatar && name === character.name && fileUrl(character.avatar);
  return (
    <div class="speaker">
      {avatar && <img src={avatar} alt="" />}
      <span class="ellipsis">{name}</span>
    </div>
  );
}

/** Keeps the way to its other versions open. */
function Deleted({ chat, node }: { chat: Chat; node: TreeNode }) {
  return (
    <div class="message-actions">
      <Versions chat={chat} node={node} />
      <span class="help">This message was deleted.</span>
      <Button kind="quiet" onClick={() => chat.update(node, { removed: false })}>
        Restore
      </Button>
    </div>
  );
}
