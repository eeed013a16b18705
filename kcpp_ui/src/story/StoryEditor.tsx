import type { EditorView } from "@codemirror/view";
import { effect } from "@preact/signals";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { previewOf, writingPlace } from "../library/preview";
import type { Story } from "../state/story";
import { BanSelection } from "../tokens/BanSelection";
import { TokenCard } from "../tokens/TokenCard";
import { isTouchScreen } from "../util/input";
import { ActionBox } from "./ActionBox";
import { Editor } from "./editor";
import { reveal } from "./follow-text";
import { contextStart } from "./marks";
import { StatusLine } from "./StatusLine";
import { Toolbar } from "./Toolbar";
import "../library/context.css";
import "./search.css";
import "./story.css";

export function StoryEditor({ story }: { story: Story }) {
  const editor = useMemo(() => new Editor(story), [story]);
  const page = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    const { view, desk } = editor;
    page.current?.append(view.dom);
    reveal(view, view.state.doc.length);
    if (!isTouchScreen() && (story.kind === "story" || view.state.doc.length === 0)) view.focus();
    const stops = [
      previewOf(story).subscribe((preview) => showContextStart(view, preview?.oldest.offset ?? 0)),
      effect(() => {
        writingPlace.value = editor.marker.value;
      }),
    ];
    return () => {
      for (const stop of stops) stop();
      writingPlace.value = null;
      desk.destroy();
    };
  }, [editor]);

  return (
    <div class="story-editor">
      <div ref={page} class="story-page" />
      <div class="story-foot column">
        <StatusLine editor={editor} />
        <div class="story-controls">
          {story.kind === "adventure" ? <ActionBox editor={editor} /> : <Toolbar editor={editor} />}
        </div>
      </div>
      <ChosenToken editor={editor} />
      <BanSelection story={story} />
    </div>
  );
}

function ChosenToken({ editor }: { editor: Editor }) {
  const chosen = editor.chosen.value;
  if (!chosen) return null;
  const { node, token, anchor, byKey } = chosen;
  return (
    <TokenCard
      token={token}
      text={node.data.peek().text.slice(token.start, token.end)}
      anchor={anchor}
      takesFocus={byKey}
      onPick={(picked) => {
        editor.closeCard();
        editor.desk.regrow(chosen, picked);
      }}
      onClose={() => editor.closeCard()}
    />
  );
}

function showContextStart(view: EditorView, offset: number): void {
  const shown = offset > 0 && offset <= view.state.doc.length ? offset : null;
  if (shown !== contextStart.get(view.state)) view.dispatch({ effects: contextStart.set(shown) });
}
