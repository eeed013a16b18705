import { useState } from "preact/hooks";
import logo from "../../../embd_res/icon.svg";
import { download } from "../api/http";
import type { Kind } from "../api/types";
import { Button, IconButton } from "../controls/Button";
import { Icon } from "../controls/Icon";
import { Menu, type MenuEntry } from "../controls/Menu";
import { toastError } from "../controls/toast";
import { chooseAndImport } from "../shell/importing";
import { keysOf, showPreferences } from "../shell/shortcuts";
import { closeDrawer, setSidebarOpen } from "../state/layout";
import { go, LIBRARY_ADDRESS, openStory, startNew, view } from "../state/navigation";
import { focusMainInput } from "../util/input";
import { showBin } from "./Bin";
import { SearchResults } from "./SearchResults";
import { StoryList } from "./StoryList";

export function Sidebar() {
  const [query, setQuery] = useState("");

  function start(kind: Kind) {
    closeDrawer();
    startNew(kind);
  }

  function openLibrary() {
    closeDrawer();
    go(LIBRARY_ADDRESS);
  }

  function hide() {
    setSidebarOpen(false);
    focusMainInput();
  }

  function leaveSearch(event: KeyboardEvent) {
    const first = document.querySelector<HTMLElement>(".story-list a");
    if (event.key === "Enter" && query.trim()) first?.click();
    else if (event.key === "ArrowDown") first?.focus();
    else if (event.key === "Escape" && query) setQuery("");
    else return;
    event.preventDefault();
  }

  const otherKinds = (): MenuEntry[] => [
    { label: "New story", icon: "book", onSelect: () => start("story") },
    { label: "New adventure", icon: "compass", onSelect: () => start("adventure") },
  ];

  return (
    <div class="sidebar">
      <div class="sidebar-top">
        <img src={logo} alt="" width="24" height="24" />
        <strong>kcpp</strong>
        <IconButton icon="sidebar" label="Hide the sidebar" keys={keysOf("b")} onClick={hide} />
      </div>
      <div class="sidebar-new">
        <Button icon="plus" title={keysOf("O")} onClick={() => start("chat")}>
          New chat
        </Button>
        <Menu label="New story or adventure" icon="chevronDown" kind="plain" items={otherKinds} />
      </div>
      <div class="sidebar-search">
        <Icon name="search" />
        <input
          class="input"
          type="search"
          aria-label="Search"
          placeholder="Search"
          value={query}
          onInput={(event) => setQuery(event.currentTarget.value)}
          onKeyDown={leaveSearch}
        />
      </div>
      <nav class="story-list" aria-label="Stories" onKeyDown={moveBetweenLinks}>
        {query.trim() ? <SearchResults query={query.trim()} /> : <StoryList />}
      </nav>
      <div class="sidebar-foot">
        <Button kind="quiet" icon="user" aria-pressed={view.value.name === "library"} onClick={openLibrary}>
          Library
        </Button>
        <Button kind="quiet" icon="upload" onClick={chooseAndImport}>
          Import
        </Button>
        <Menu label="Preferences and backup" items={appMenu} />
      </div>
    </div>
  );
}

function appMenu(): MenuEntry[] {
  return [
    { label: "Preferences", icon: "sliders", onSelect: () => showPreferences("General") },
    { label: "Keyboard shortcuts", icon: "keyboard", hint: keysOf("/"), onSelect: () => showPreferences("Shortcuts") },
    "-",
    { label: "Back up everything", icon: "download", onSelect: () => backUp().catch(toastError) },
    { label: "Recently deleted", icon: "trash", onSelect: () => showBin().catch(toastError) },
  ];
}

async function backUp(): Promise<void> {
  const story = openStory.peek();
  if (!story?.outbox.failure.peek()) await story?.save();
  await download("backup");
}

function moveBetweenLinks(event: KeyboardEvent) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const links = [...(event.currentTarget as Element).querySelectorAll("a")];
  const place = links.indexOf(event.target as HTMLAnchorElement);
  if (!step || place < 0) return;
  event.preventDefault();
  links[place + step]?.focus();
}
