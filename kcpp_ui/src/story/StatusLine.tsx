import { useComputed } from "@preact/signals";
import { ReadingProgress } from "../chat/ReadingProgress";
import { statistics } from "../chat/statistics";
import { Button, IconButton } from "../controls/Button";
import { Notice } from "../controls/Notice";
import type { TreeNode } from "../state/tree";
import { TintLegend } from "../tokens/TintLegend";
import { count } from "../util/words";
import { lastFork } from "./branches";
import type { Editor } from "./editor";
import { wordsIn } from "./word-count";

export function StatusLine({ editor }: { editor: Editor }) {
  const leaf = editor.story.path.value.at(-1);
  return (
    <>
      {leaf && <Trouble editor={editor} leaf={leaf} />}
      <div class="story-status">
        <Progress editor={editor} leaf={leaf} />
        {editor.isTinted.value && <TintLegend />}
        {editor.marker.value !== null && (
          <Button kind="quiet" icon="close" title="Write at the end again" onClick={() => editor.toggleMarker()}>
            Remove marker
          </Button>
        )}
        <BranchSwitch editor={editor} />
      </div>
    </>
  );
}

function Trouble({ editor, leaf }: { editor: Editor; leaf: TreeNode }) {
  const { status, error } = leaf.data.value;
  if (status !== "error" && status !== "unfinished") return null;
  return (
    <Notice text={error ?? "This passage is unfinished, because the server stopped."}>
      <Button onClick={() => editor.story.resume(leaf)}>{status === "error" ? "Try again" : "Continue"}</Button>
    </Notice>
  );
}

function Progress({ editor, leaf }: { editor: Editor; leaf?: TreeNode }) {
  const words = useComputed(() => (editor.state.value ? wordsIn(editor.state.value.doc) : 0)).value;
  const { role, status, text, stats } = leaf?.data.value ?? {};
  if (leaf?.reading.value) {
    return (
      <div class="story-facts">
        <ReadingProgress node={leaf} />
      </div>
    );
  }
  return (
    <p class="story-facts ellipsis">
      {count(words, "word")}
      {role === "assistant" && !status && !text && " · the model had nothing to add"}
      {text && stats && <span class="story-statistics"> · {statistics(stats)}</span>}
    </p>
  );
}

function BranchSwitch({ editor: { story, desk } }: { editor: Editor }) {
  const fork = lastFork(story);
  if (!fork) return null;
  const { siblings, place } = fork;
  const step = (by: number) => {
    const node = siblings[place + by];
    return { "aria-disabled": !node, onClick: () => node && desk.switchTo(story.tree.endOf(node).id) };
  };
  return (
    <div class="story-branches">
      <IconButton icon="chevronLeft" label="Previous branch" {...step(-1)} />
      <span role="status">
        {place + 1} / {siblings.length}
      </span>
      <IconButton icon="chevron" label="Next branch" {...step(1)} />
    </div>
  );
}
