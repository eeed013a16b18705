import { useLayoutEffect } from "preact/hooks";
import { Icon } from "../controls/Icon";
import type { Message } from "../state/message";
import { ReplyView } from "./ReplyView";
import { useFollowBottom } from "./use-follow-bottom";

export function Transcript({ messages, onResume }: { messages: readonly Message[]; onResume: () => void }) {
  const { viewport, content, isFollowing, follow } = useFollowBottom();
  const last = messages.at(-1);

  // Whoever sends a message wants to see its answer, wherever they had scrolled.
  useLayoutEffect(follow, [last]);

  return (
    <div class="transcript">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div class="transcript-viewport" ref={viewport} role="log" aria-label="Conversation" tabIndex={0}>
        <div class="messages column" ref={content}>
          {messages.map((message) =>
            message.role === "user" ? (
              <article key={message.id} class="user-message" aria-label="You" dir="auto">
                {message.text}
              </article>
            ) : (
              <ReplyView key={message.id} reply={message} onResume={message === last ? onResume : null} />
            ),
          )}
        </div>
      </div>
      {!isFollowing.value && (
        <button type="button" class="button jump-to-latest" onClick={follow}>
          <Icon name="down" />
          Latest
        </button>
      )}
    </div>
  );
}
