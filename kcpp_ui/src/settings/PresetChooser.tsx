import { download, newId } from "../api/http";
import { askForText } from "../controls/Dialog";
import { Select } from "../controls/fields";
import { Menu, type MenuEntry } from "../controls/Menu";
import { toast, toastError } from "../controls/toast";
import { choicesOf, itemWithId, saveItem, setItemDeleted } from "../state/server";
import type { Story } from "../state/story";
import type { Preset, StorySampler } from "./use-sampler";

/** What a reply may hold, as against how its words are picked: choosing a preset leaves these alone. */
const KEPT = ["max_length", "max_context_length", "stop_sequence", "reasoning_budget", "ban_cliches", "grammar"];

export function PresetChooser({ story, sampler }: { story: Story; sampler: StorySampler }) {
  const { preset, own } = sampler;
  const used = story.get("preset");
  const chosen = itemWithId(used);
  const hasChanges = Object.keys(own).length > 0;
  const combined = () => ({ description: "", ...preset?.data, sampler: { ...preset?.data.sampler, ...own } });

  function choose(id: string) {
    const before = { preset: story.get("preset"), sampler: own };
    const kept = Object.entries(own).filter(([name]) => KEPT.includes(name));
    story.set({ preset: id || null, sampler: Object.fromEntries(kept) });
    if (kept.length < Object.keys(own).length) {
      toast("The preset replaced your own sampler changes.", { label: "Undo", run: () => story.set(before) });
    }
  }

  async function saveAsNew() {
    const name = await askForText({ title: "Save as a preset", label: "Name", action: "Save" });
    if (!name) return;
    const { id } = await saveItem({
      id: newId(),
      rev: 0,
      kind: "preset",
      name,
      data: { ...combined(), description: "" },
    });
    story.set({ preset: id, sampler: {} });
  }

  async function update(mine: Preset) {
    await saveItem({ ...mine, data: combined() });
    story.set({ sampler: {} });
  }

  async function rename(mine: Preset) {
    const name = await askForText({ title: "Rename the preset", label: "Name", action: "Rename", initial: mine.name });
    if (name) await saveItem({ ...mine, name });
  }

  async function remove({ id, name }: Preset) {
    await setItemDeleted(id, true);
    story.set({ preset: null });
    const run = () => setItemDeleted(id, false).then(() => story.set({ preset: id }), toastError);
    toast(`Deleted “${name}”.`, { label: "Undo", run });
  }

  function menu(): MenuEntry[] {
    const mine = !!preset && !preset.built_in && preset;
    return [
      { label: "Save as a new preset", icon: "plus", onSelect: () => saveAsNew().catch(toastError) },
      mine &&
        hasChanges && {
          label: "Save the changes to it",
          icon: "check",
          onSelect: () => update(mine).catch(toastError),
        },
      hasChanges && { label: "Reset all changes", icon: "undo", onSelect: () => story.set({ sampler: {} }) },
      mine && { label: "Rename", icon: "edit", onSelect: () => rename(mine).catch(toastError) },
      mine && {
        label: "Export",
        icon: "download",
        onSelect: () => download(`library/${mine.id}/export?format=json`).catch(toastError),
      },
      mine && { label: "Delete", icon: "trash", isDanger: true, onSelect: () => remove(mine).catch(toastError) },
    ];
  }

  return (
    <div class="preset-chooser">
      <Select
        label="Sampler preset"
        help={used ? chosen?.summary || "One of your own." : "What kcpp was started with."}
        options={[
          ["", "Server defaults"],
          ...choicesOf("preset", used ? [used] : []).map(({ id, name }) => [id, name] as const),
        ]}
        value={used ?? ""}
        onInput={choose}
      />
      <Menu label="Preset actions" items={menu} />
    </div>
  );
}
