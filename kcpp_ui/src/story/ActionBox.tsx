import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { GrowingBox } from "../chat/GrowingBox";
import { Button } from "../controls/Button";
import { Menu } from "../controls/Menu";
import { hasModifier, isComposing, isTouchScreen } from "../util/input";
import type { Editor } from "./editor";
import { Toolbar } from "./Toolbar";

const MODES = {
  Do: { question: "What do you do?", paragraph: (text: string) => `> ${text}` },
  Say: {
    question: "What do you say?",
    paragraph: (text: string) => `> You say, "${text.replace(/^["“]|["”]$/g, "")}"`,
  },
  Tell: { question: "What happens next?", paragraph: (text: string) => text },
};
type Mode = keyof typeof MODES;

/** An adventure's turn. With nothing typed, the model goes on by itself. */
export function ActionBox({ editor }: { editor: Editor }) {
  const { story, desk } = editor;
  const [mode, setMode] = useState<Mode>("Do");
  const box = useRef<HTMLDivElement>(null);
  const focusBox = () => box.current?.querySelector("textarea")?.focus();
  const draft = story.get("draft");

  useLayoutEffect(() => {
    if (!isTouchScreen() && editor.view.state.doc.length > 0) focusBox();
  }, [editor]);

  function send() {
    if (story.isWriting.peek()) return;
    const text = story.get("draft").trim();
    if (!text) return desk.write();
    story.set({ draft: "" });
    desk.act(MODES[mode].paragraph(text));
  }

  function onKey(event: KeyboardEvent) {
    if (event.key !== "Enter" || isComposing(event)) return;
    if (event.shiftKey && !hasModifier(event)) return;
    event.preventDefault();
    if (event.shiftKey) desk.retry();
    else send();
  }

  const modes = () =>
    (Object.keys(MODES) as Mode[]).map((name) => ({
      label: name,
      hint: MODES[name].question,
      isChecked: name === mode,
      onSelect() {
        setMode(name);
        focusBox();
      },
    }));

  return (
    <>
      <div ref={box} class="story-turn">
        <Menu label="Kind of turn" icon="chevronDown" items={modes}>
          {mode}
        </Menu>
        <GrowingBox
          data-main-input
          enterkeyhint="send"
          aria-label="Your turn"
          placeholder={MODES[mode].question}
          value={draft}
          onInput={(event) => story.set({ draft: event.currentTarget.value })}
          onKeyDown={onKey}
        />
      </div>
      <Toolbar editor={editor}>
        <Button class="story-main" kind="primary" title="Enter" onClick={send}>
          {draft.trim() ? "Send" : "Go on"}
        </Button>
      </Toolbar>
    </>
  );
}
