// Puts CodeMirror together for one story: its keys, its marks, and what the rest of the view needs to know of it.
import "./adopt-styles";
import { insertNewline, standardKeymap } from "@codemirror/commands";
import { search, searchKeymap } from "@codemirror/search";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, type KeyBinding, keymap, placeholder } from "@codemirror/view";
import { computed, signal } from "@preact/signals";
import { toast } from "../controls/toast";
import type { Story } from "../state/story";
import type { Anchor } from "../tokens/use-floating";
import { actionLines } from "./action-lines";
import { Desk } from "./desk";
import { contextStart, marker } from "./marks";
import { type PlacedToken, tokenMarks, tokensIn } from "./token-marks";

const PLACEHOLDERS = {
  story: "Begin your story here. The model writes on from wherever you stop.",
  adventure: "Set the scene here, then say below what you do.",
};

const SEARCH_PHRASES = {
  next: "Next",
  previous: "Previous",
  "match case": "Match case",
  "by word": "Whole words",
  regexp: "Pattern",
  replace: "Replace",
  "replace all": "Replace all",
  Replace: "Replace with",
  close: "Close",
};

export class Editor {
  readonly desk: Desk;
  readonly state = signal<EditorState | null>(null);
  readonly marker = computed(() => this.state.value && marker.get(this.state.value));
  readonly isTinted = computed(() => this.story.get("ui").tint === true);
  /** The token whose card is open. */
  readonly chosen = signal<(PlacedToken & { anchor: Anchor; byKey: boolean }) | null>(null);

  constructor(readonly story: Story) {
    this.desk = new Desk(story, (desk) => this.extensions(desk));
    this.state.value = this.view.state;
  }

  get view(): EditorView {
    return this.desk.view;
  }

  toggleTint(): void {
    const tint = !this.isTinted.peek();
    this.story.set({ ui: { ...this.story.get("ui"), tint }, ...(tint && { scores: true }) });
  }

  toggleMarker(): void {
    this.setMarker(this.marker.peek() === null ? this.view.state.selection.main.head : null);
  }

  writeAtCursor(): void {
    const { selection, doc } = this.view.state;
    this.setMarker(selection.main.head < doc.length ? selection.main.head : null);
    this.desk.write();
  }

  chooseAtCursor(): void {
    const { head } = this.view.state.selection.main;
    const placed = tokensIn(this.desk, head, head, true).at(-1);
    if (placed) this.choose(placed, true);
    else toast("Put the cursor in text that the model wrote to see its other choices.");
  }

  closeCard(): void {
    if (this.chosen.peek()?.byKey) this.view.focus();
    this.chosen.value = null;
  }

  private setMarker(offset: number | null): void {
    this.view.dispatch({ effects: marker.set(offset) });
  }

  private choose(placed: PlacedToken, byKey: boolean): void {
    const anchor = this.view.coordsAtPos(placed.to, -1);
    const start = this.view.coordsAtPos(placed.from, 1);
    if (!anchor) return;
    this.chosen.value = { ...placed, byKey, anchor: start?.top === anchor.top ? start : anchor };
  }

  private onClick({ target }: MouseEvent, view: EditorView): void {
    const element = (target as Element).closest(".token");
    if (!element || !getSelection()?.isCollapsed) return;
    const offset = view.posAtDOM(element);
    const placed = tokensIn(this.desk, offset, offset, true).at(-1);
    if (placed) this.choose(placed, false);
  }

  private extensions(desk: Desk): Extension {
    const isAdventure = this.story.kind === "adventure";
    const bind = (key: string, action: () => void): KeyBinding => ({
      key,
      run: () => {
        action();
        return true;
      },
    });
    return [
      keymap.of([
        bind("Mod-Enter", () => desk.write()),
        bind("Mod-Shift-Enter", () => desk.retry()),
        bind("Alt-Enter", () => this.writeAtCursor()),
        bind("Mod-z", () => desk.undo()),
        bind("Mod-Shift-z", () => desk.redo()),
        bind("Ctrl-y", () => desk.redo()),
        bind("Mod-.", () => this.chooseAtCursor()),
        { key: "Enter", run: insertNewline, shift: insertNewline },
        ...searchKeymap.filter(({ key }) => ["Mod-f", "F3", "Mod-g", "Escape"].includes(key ?? "")),
        ...standardKeymap,
      ]),
      EditorView.domEventHandlers({
        click: (event, view) => this.onClick(event, view),
        // From the Edit menu, or a gesture on a phone.
        beforeinput: ({ inputType }) => {
          if (inputType === "historyUndo") desk.undo();
          if (inputType === "historyRedo") desk.redo();
          return inputType.startsWith("history");
        },
      }),
      EditorView.updateListener.of(({ state }) => {
        this.state.value = state;
      }),
      EditorView.lineWrapping,
      EditorView.perLineTextDirection.of(true),
      EditorView.contentAttributes.of({
        "aria-label": "Story",
        "data-bannable": "",
        dir: "auto",
        tabindex: "0",
        spellcheck: "true",
        autocorrect: "on",
        autocapitalize: "sentences",
      }),
      EditorState.phrases.of(SEARCH_PHRASES),
      placeholder(PLACEHOLDERS[isAdventure ? "adventure" : "story"]),
      search({ top: true }),
      marker.extension,
      contextStart.extension,
      tokenMarks(desk, this),
      isAdventure ? actionLines : [],
    ];
  }
}
