import { useMemo, useState } from "preact/hooks";
import { Button } from "../controls/Button";
import { Dialog, showDialog } from "../controls/Dialog";
import type { TreeNode } from "../state/tree";
import { tipsOf } from "./branches";
import type { Desk } from "./desk";
import { Weave } from "./weave";

const PAGE_BRANCHES = 30;
const EXCERPT_LENGTH = 200;

export function showBranches(desk: Desk): void {
  desk.manuscript.save();
  showDialog((close) => <BranchList desk={desk} close={close} />);
}

function BranchList({ desk, close }: { desk: Desk; close: () => void }) {
  const { story } = desk;
  const [most, setMost] = useState(PAGE_BRANCHES);
  const tips = useMemo(() => tipsOf(story), [story]);
  const weave = useMemo(() => new Weave(), []);

  /** The text up to the branch's last change. */
  function excerptOf(tip: TreeNode): string {
    const path = story.tree.pathTo(tip.id).map((node) => node.data.peek());
    weave.moveTo(path);
    const last = path.findLast(({ text, remove }) => text || remove);
    const end = typeof last?.at === "number" ? last.at + last.text.length : weave.length;
    const text = weave.text.slice(Math.max(0, end - EXCERPT_LENGTH), end);
    return end > EXCERPT_LENGTH ? `…${text.replace(/^\S{0,20}\s+/, "")}` : text;
  }

  function open(tip: TreeNode) {
    close();
    desk.switchTo(tip.id);
  }

  return (
    <Dialog title="Branches" onClose={close} wide>
      <p class="help">
        Retrying, picking another token, or writing after an undo starts a branch. All of them are kept.
      </p>
      <div class="branch-list">
        {tips.slice(0, most).map((tip) => (
          <button key={tip.id} type="button" aria-current={tip.id === story.get("leaf")} onClick={() => open(tip)}>
            <small>
              {new Date(tip.data.peek().created * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}
              {tip.id === story.get("leaf") && " · You are here"}
            </small>
            <span dir="auto">{excerptOf(tip).trim() || "(empty)"}</span>
          </button>
        ))}
      </div>
      {tips.length > most && <Button onClick={() => setMost(most + PAGE_BRANCHES)}>Show more</Button>}
    </Dialog>
  );
}
