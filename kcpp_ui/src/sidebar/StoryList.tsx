import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { StorySummary } from "../api/types";
import { Button } from "../controls/Button";
import { Icon } from "../controls/Icon";
import { Menu } from "../controls/Menu";
import { titleOf } from "../state/fields";
import { closeDrawer } from "../state/layout";
import { addressOf, go, openStory, soughtNode } from "../state/navigation";
import { stories } from "../state/server";
import { hasModifier } from "../util/input";
import { storyMenu } from "./story-menu";

const PAGE = 100;
const DAY_SECONDS = 86_400;
const ICONS = { chat: "chat", story: "book", adventure: "compass" } as const;

export function StoryList() {
  const [limit, setLimit] = useState(PAGE);
  const all = stories.value;
  if (!all) return null;
  if (all.length === 0) return <p class="help">Your chats and stories will be kept here.</p>;

  const groups = new Map<string, StorySummary[]>();
  for (const story of all.slice(0, limit)) {
    const name = groupOf(story);
    groups.set(name, [...(groups.get(name) ?? []), story]);
  }
  return (
    <>
      {[...groups].map(([name, members]) => (
        <div key={name}>
          <h2>{name}</h2>
          <ul>
            {members.map((story) => (
              <StoryRow key={story.id} story={story} />
            ))}
          </ul>
        </div>
      ))}
      {all.length > limit && (
        <Button kind="quiet" onClick={() => setLimit(limit + PAGE)}>
          Show more
        </Button>
      )}
    </>
  );
}

function groupOf({ pinned, updated }: StorySummary): string {
  if (pinned) return "Pinned";
  const daysAgo = Math.ceil((new Date().setHours(0, 0, 0, 0) / 1000 - updated) / DAY_SECONDS);
  if (daysAgo <= 0) return "Today";
  if (daysAgo === 1) return "Yesterday";
  if (daysAgo <= 7) return "Last 7 days";
  return new Date(updated * 1000).toLocaleDateString("en", { month: "long", year: "numeric" });
}

interface RowProps {
  story: StorySummary;
  /** Where in the story the link leads. */
  node?: string | null;
  children?: ComponentChildren;
}

export function StoryRow({ story, node = null, children }: RowProps) {
  const title = titleOf(story);
  function open(event: MouseEvent) {
    if (hasModifier(event) || event.shiftKey) return;
    event.preventDefault();
    closeDrawer();
    go(addressOf(story.id));
    soughtNode.value = node;
  }
  return (
    <li class="story-row">
      <a href={addressOf(story.id)} aria-current={openStory.value?.id === story.id ? "page" : undefined} onClick={open}>
        {story.writing ? <span class="activity" role="img" aria-label="Writing" /> : <Icon name={ICONS[story.kind]} />}
        <span class="ellipsis" dir="auto" title={title}>
          {title}
        </span>
        {children}
      </a>
      <Menu label={`Actions for ${title}`} items={() => storyMenu(story)} />
    </li>
  );
}
