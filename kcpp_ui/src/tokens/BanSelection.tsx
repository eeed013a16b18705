import { useEffect, useState } from "preact/hooks";
import { Button } from "../controls/Button";
import { toast } from "../controls/toast";
import type { Story } from "../state/story";
import { hasModifier, isTouchScreen, MODIFIER } from "../util/input";
import { type Anchor, useFloating } from "./use-floating";
import "./tokens.css";

const LONGEST_PHRASE = 120;
const SETTLE_MS = 250;
/** Clears a phone's selection handles. */
const GAP_PX = isTouchScreen() ? 28 : 6;
// Scripts that are written without spaces have no edges of words to go by.
const SPACED_LETTER = String.raw`(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}]`;
const ONE_WORD = new RegExp(`^(?:${SPACED_LETTER})+$`, "u");

interface Selected {
  phrase: string;
  anchor: Anchor;
}

function selected(): Selected | null {
  const selection = getSelection();
  if (!selection?.rangeCount || selection.isCollapsed) return null;
  const range = selection.getRangeAt(0);
  const around = range.commonAncestorContainer;
  if (!(around instanceof Element ? around : around.parentElement)?.closest("[data-bannable]")) return null;
  const phrase = selection.toString().trim();
  const { left, top, bottom } = range.getBoundingClientRect();
  const isPhrase = phrase && phrase.length <= LONGEST_PHRASE && !phrase.includes("\n");
  return isPhrase && bottom > 0 && top < innerHeight ? { phrase, anchor: { left, top, bottom } } : null;
}

function ban(story: Story, phrase: string): void {
  // Banning "he" must not ban "the".
  const entry = ONE_WORD.test(phrase) ? { phrase, whole_word: true } : phrase;
  const others = () => story.get("bans").filter((each) => JSON.stringify(each) !== JSON.stringify(entry));
  story.set({ bans: [...others(), entry] });
  toast(`“${phrase}” is banned in this ${story.kind}.`, { label: "Undo", run: () => story.set({ bans: others() }) });
  getSelection()?.collapseToEnd();
}

/** Offers to ban a phrase that is selected inside an element with `data-bannable`. */
export function BanSelection({ story }: { story: Story }) {
  const [offer, setOffer] = useState<Selected | null>(null);

  useEffect(() => {
    let timer = 0;
    function look() {
      setOffer(null);
      window.clearTimeout(timer);
      timer = window.setTimeout(() => setOffer(selected()), SETTLE_MS);
    }
    function onKey(event: KeyboardEvent) {
      const isShortcut = hasModifier(event) && !event.shiftKey && !event.altKey && event.key === "e";
      const phrase = isShortcut && selected()?.phrase;
      if (!phrase) return;
      event.preventDefault();
      ban(story, phrase);
    }
    const stop = new AbortController();
    const options = { capture: true, signal: stop.signal };
    for (const type of ["selectionchange", "scroll"]) document.addEventListener(type, look, options);
    document.addEventListener("keydown", onKey, options);
    return () => {
      stop.abort();
      window.clearTimeout(timer);
    };
  }, [story]);

  return offer && <Offer anchor={offer.anchor} onBan={() => ban(story, offer.phrase)} />;
}

function Offer({ anchor, onBan }: { anchor: Anchor; onBan: () => void }) {
  return (
    <div ref={useFloating(anchor, GAP_PX)} class="ban-offer">
      <Button
        icon="ban"
        title={`The model will not write this (${MODIFIER}+E)`}
        onPointerDown={(event) => event.preventDefault()}
        onMouseDown={(event) => event.preventDefault()}
        onClick={onBan}
      >
        Ban this phrase
      </Button>
    </div>
  );
}
