import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "../controls/Button";
import { soughtNode } from "../state/navigation";
import { focusMainInput } from "../util/input";
import type { Chat } from "./chat";
import { Message } from "./Message";
import { useFollowBottom } from "./use-follow-bottom";
import { useWindow } from "./use-window";

export function Transcript({ chat }: { chat: Chat }) {
  const { story } = chat;
  const path = story.path.value;
  const content = useRef<HTMLDivElement>(null);
  const { start, end, showEarlier, showLater, showEnd, showAround } = useWindow(path.length, content);
  const { viewport, isFollowing, follow } = useFollowBottom(content, end === path.length);
  const wantsEnd = useRef(false);

  function goToEnd() {
    wantsEnd.current = true;
    showEnd();
  }

  useLayoutEffect(() => {
    if (wantsEnd.current) follow();
    wantsEnd.current = false;
  });
  useLayoutEffect(goToEnd, [chat.requests.value]);

  const sought = story.tree.get(soughtNode.value);
  useEffect(() => {
    if (!sought) return;
    chat.reveal(sought);
    const element = content.current?.querySelector(`[data-node="${sought.id}"]`);
    const place = story.path.value.indexOf(sought);
    if (path.includes(sought) && place >= start && place < end) {
      soughtNode.value = null;
      isFollowing.value = false;
      element?.scrollIntoView({ block: element.clientHeight < innerHeight / 2 ? "center" : "start" });
      element?.animate([{ backgroundColor: "var(--mark)" }, {}], 1500);
    } else {
      showAround(place, story.path.value.length);
    }
  });

  const last = chat.last.value;
  return (
    <div class="transcript">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div class="transcript-viewport" ref={viewport} role="log" aria-label="Conversation" tabIndex={0}>
        <div class="messages column" ref={content}>
          {start > 0 && <More key={`from ${start}`} label="Earlier messages" onReach={showEarlier} />}
          {path.slice(start, end).map((node) => (
            // Versions share a key, so that the arrows between them keep the focus.
            <Message key={node.parent ?? ""} chat={chat} node={node} isLast={node === last} />
          ))}
          {end < path.length ? (
            <More key={`to ${end}`} label="Later messages" onReach={showLater} />
          ) : (
            <WayOn chat={chat} />
          )}
        </div>
      </div>
      {!isFollowing.value && (
        <Button class="jump-to-latest" icon="down" onClick={goToEnd}>
          Latest
        </Button>
      )}
    </div>
  );
}

function More({ label, onReach }: { label: string; onReach: () => void }) {
  const edge = useRef<HTMLParagraphElement>(null);
  const reach = useRef(onReach);
  reach.current = onReach;
  useEffect(() => {
    const root = edge.current?.closest(".transcript-viewport");
    const watcher = new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting && reach.current(), {
      root,
      rootMargin: "400px",
    });
    if (edge.current) watcher.observe(edge.current);
    return () => watcher.disconnect();
  }, []);
  return (
    <p ref={edge} class="help way-on">
      {label}…
    </p>
  );
}

/** What can follow a path that does not end in a reply, or that stops short of the tree's end. */
function WayOn({ chat }: { chat: Chat }) {
  const { tree, path, isWriting } = chat.story;
  const leaf = path.value.at(-1);
  const later = leaf && tree.childrenOf(leaf.id).findLast((node) => !node.data.peek().removed);
  const last = chat.last.value;
  const isUnanswered = !isWriting.value && last?.data.value.role === "user";
  if (!later && !isUnanswered) return null;
  const then = (action: () => void) => () => {
    action();
    focusMainInput();
  };
  return (
    <div class="row way-on">
      {later && <span class="help">What you send now starts a new branch.</span>}
      {later && <Button onClick={then(() => chat.choose(later))}>Back to the later messages</Button>}
      {isUnanswered && <Button onClick={then(() => chat.retry())}>Get a reply</Button>}
    </div>
  );
}
