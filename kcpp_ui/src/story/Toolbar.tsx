import { openSearchPanel } from "@codemirror/search";
import { EditorView } from "@codemirror/view";
import type { ComponentChildren } from "preact";
import { Button, IconButton } from "../controls/Button";
import { Menu, type MenuEntry } from "../controls/Menu";
import { toastError } from "../controls/toast";
import { MODIFIER } from "../util/input";
import { showBranches } from "./BranchList";
import { stepBack, stepOn } from "./branches";
import type { Editor } from "./editor";
import { contextStart } from "./marks";

// A press leaves the cursor in the text, and a phone's keyboard as it is.
const keepFocus = { onMouseDown: (event: MouseEvent) => event.preventDefault() };

/** Its children stand in place of the Write button. */
export function Toolbar({ editor, children }: { editor: Editor; children?: ComponentChildren }) {
  const { story, desk } = editor;
  const hasUnsaved = desk.manuscript.hasUnsaved.value;
  const hasMarker = editor.marker.value !== null;
  const canRetry = !hasUnsaved && story.path.value.at(-1)?.data.peek().role === "assistant";
  const canUndo = hasUnsaved || stepBack(story) !== undefined;
  const canRedo = !hasUnsaved && stepOn(story, desk.undone) !== undefined;
  return (
    <div class="story-tools">
      <IconButton
        icon="undo"
        label="Undo"
        keys={`${MODIFIER}+Z`}
        disabled={!canUndo}
        onClick={() => desk.undo()}
        {...keepFocus}
      />
      <IconButton
        icon="redo"
        label="Redo"
        keys={`${MODIFIER}+Shift+Z`}
        disabled={!canRedo}
        onClick={() => desk.redo()}
        {...keepFocus}
      />
      <IconButton
        icon="retry"
        label="Retry"
        keys={`${MODIFIER}+Shift+Enter`}
        disabled={!canRetry}
        onClick={() => desk.retry()}
        {...keepFocus}
      />
      <IconButton
        icon="tint"
        label="Token probabilities"
        aria-pressed={editor.isTinted.value}
        onClick={() => editor.toggleTint()}
        {...keepFocus}
      />
      <Menu label="More tools" items={() => moreTools(editor)} />
      <span class="story-tools-gap" />
      {story.isWriting.value ? (
        <Button
          class="story-main"
          icon="stop"
          title="Stop (Esc)"
          onClick={() => story.stop().catch(toastError)}
          {...keepFocus}
        >
          Stop
        </Button>
      ) : (
        (children ?? (
          <Button
            class="story-main"
            kind="primary"
            icon={hasMarker ? "marker" : "edit"}
            title={`${MODIFIER}+Enter`}
            onClick={() => desk.write()}
            {...keepFocus}
          >
            Write
          </Button>
        ))
      )}
    </div>
  );
}

function moreTools(editor: Editor): MenuEntry[] {
  const { view } = editor;
  const start = contextStart.get(view.state);
  const showStart = () => view.dispatch({ effects: EditorView.scrollIntoView(start ?? 0, { y: "center" }) });
  const markerLabel = editor.marker.peek() === null ? "Put the marker at the cursor" : "Remove the marker";
  return [
    { label: "Write at the cursor", icon: "edit", hint: "Alt+Enter", onSelect: () => editor.writeAtCursor() },
    { label: markerLabel, icon: "marker", onSelect: () => editor.toggleMarker() },
    {
      label: "Other tokens at the cursor",
      icon: "tint",
      hint: `${MODIFIER}+.`,
      onSelect: () => editor.chooseAtCursor(),
    },
    "-",
    { label: "Find and replace", icon: "search", hint: `${MODIFIER}+F`, onSelect: () => openSearchPanel(view) },
    { label: "All branches", icon: "branch", onSelect: () => showBranches(editor.desk) },
    start !== null && { label: "Go to the start of the context", icon: "up", onSelect: showStart },
  ];
}
