import { Button, IconButton } from "../controls/Button";
import { CopyButton } from "../controls/CopyButton";
import { Dialog, showDialog } from "../controls/Dialog";
import { Menu, type MenuEntry } from "../controls/Menu";
import type { TreeNode } from "../state/tree";
import { focusMainInput, MODIFIER } from "../util/input";
import type { Chat } from "./chat";
import { statistics } from "./statistics";

const SEVERAL = 3;

interface Subject {
  chat: Chat;
  node: TreeNode;
}

interface Props extends Subject {
  isLast: boolean;
  showsTokens: boolean;
  setShowsTokens: (shows: boolean) => void;
}

export function MessageActions(props: Props) {
  const { chat, node, isLast } = props;
  const { role, text, status, stats } = node.data.value;
  const isReply = role === "assistant";
  function retry() {
    chat.retry(node);
    focusMainInput();
  }
  return (
    <div class="message-actions">
      <Versions chat={chat} node={node} />
      {status !== "writing" && (
        <>
          <div class="message-buttons">
            {text && <CopyButton text={text} subject={isReply ? "reply" : "message"} />}
            <IconButton icon="edit" label="Edit" onClick={() => (chat.editing.value = node)} />
            {isReply && (
              <IconButton
                icon="retry"
                label="Write another reply"
                keys={isLast ? `${MODIFIER}+Enter` : undefined}
                disabled={chat.story.isWriting.value}
                onClick={retry}
              />
            )}
            <Menu label="More actions" items={() => menuOf(props)} />
          </div>
          {stats && stats.generated_tokens > 0 && (
            <span class="statistics" title={stats.model}>
              {statistics(stats)}
            </span>
          )}
        </>
      )}
    </div>
  );
}

export function Versions({ chat, node }: Subject) {
  const versions = chat.versionsOf(node);
  const place = versions.indexOf(node);
  if (versions.length < 2) return null;
  // Not `disabled`, which would drop the focus at either end.
  return (
    <div class="versions">
      <IconButton
        icon="chevronLeft"
        label="Previous version"
        aria-disabled={place === 0}
        onClick={() => chat.swipe(node, -1)}
      />
      <span>
        {place + 1} / {versions.length}
      </span>
      <IconButton
        icon="chevron"
        label="Next version"
        aria-disabled={place === versions.length - 1}
        onClick={() => chat.swipe(node, 1)}
      />
    </div>
  );
}

function menuOf({ chat, node, isLast, showsTokens, setShowsTokens }: Props): MenuEntry[] {
  const { role, hidden = false, earlier = [] } = node.data.value;
  const isReply = role === "assistant";
  const isIdle = !chat.story.isWriting.value;
  const versions = chat.versionsOf(node).map(({ id }) => id);
  const then = (action: () => void) => () => {
    action();
    focusMainInput();
  };
  return [
    isReply &&
      isLast &&
      isIdle && { label: "Continue", icon: "continue", hint: "Alt+Enter", onSelect: then(() => chat.resume(node)) },
    isReply &&
      isIdle && {
        label: `Write ${SEVERAL} more at once`,
        icon: "retry",
        onSelect: then(() => chat.retry(node, SEVERAL)),
      },
    versions.length > 1 && {
      label: "Compare versions",
      icon: "layers",
      onSelect: () => (chat.compared.value = versions),
    },
    !isLast && { label: "Branch from here", icon: "branch", onSelect: then(() => chat.branchFrom(node)) },
    earlier.length > 0 && { label: "Before the edits", icon: "undo", onSelect: () => showEarlier({ chat, node }) },
    isReply && {
      label: "Token probabilities",
      icon: "tint",
      isChecked: showsTokens,
      onSelect: () => setShowsTokens(!showsTokens),
    },
    {
      label: "Hide from the model",
      icon: "eye",
      isChecked: hidden,
      onSelect: () => chat.update(node, { hidden: !hidden }),
    },
    "-",
    { label: "Delete", icon: "trash", isDanger: true, onSelect: then(() => chat.remove(node)) },
  ];
}

function showEarlier({ chat, node }: Subject) {
  showDialog((close) => {
    function restore(text: string) {
      chat.update(node, { text });
      close();
    }
    return (
      <Dialog title="Before the edits" onClose={close} wide>
        {node.data.value.earlier?.toReversed().map((text, place) => (
          <div key={place} class="earlier-text">
            <p dir="auto">{text}</p>
            <Button onClick={() => restore(text)}>Restore</Button>
          </div>
        ))}
      </Dialog>
    );
  });
}
