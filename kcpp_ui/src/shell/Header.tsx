import { IconButton } from "../controls/Button";
import { Menu } from "../controls/Menu";
import { storyMenu } from "../sidebar/story-menu";
import { connectionFailure } from "../state/connection";
import { titleOf } from "../state/fields";
import { isNarrow, isSidebarOpen, panel, setSidebarOpen, togglePanel } from "../state/layout";
import { openStory, startNew, view } from "../state/navigation";
import { model } from "../state/server";
import { ContextMeter } from "./parts";
import { keysOf } from "./shortcuts";

export function Header() {
  const story = openStory.value;
  const summary = story && { id: story.id, kind: story.kind, title: story.get("title"), pinned: story.get("pinned") };
  const title = summary ? titleOf(summary) : view.value.name === "library" ? "Library" : "kcpp";
  return (
    <header class="header">
      {(isNarrow.value || !isSidebarOpen()) && (
        <IconButton icon="sidebar" label="Show the sidebar" keys={keysOf("b")} onClick={() => setSidebarOpen(true)} />
      )}
      {!isNarrow.value && !isSidebarOpen() && (
        <IconButton icon="plus" label="New chat" onClick={() => startNew("chat")} />
      )}
      <div class="header-names">
        <h1 class="ellipsis" dir="auto">
          {title}
        </h1>
        <span class="ellipsis">{modelName()}</span>
      </div>
      {story?.isStored.value && summary && (
        <>
          <ContextMeter key={story.id} story={story} />
          <Menu label={`Actions for this ${story.kind}`} items={() => storyMenu(summary)} />
        </>
      )}
      {story && (
        <IconButton
          icon="sliders"
          label="Settings"
          keys={keysOf(",")}
          aria-expanded={panel.value !== null}
          onClick={togglePanel}
        />
      )}
    </header>
  );
}

function modelName(): string {
  if (connectionFailure.value?.isPassing) return "Not connected";
  return model.value === null ? "No model is loaded" : (model.value?.name ?? "");
}
