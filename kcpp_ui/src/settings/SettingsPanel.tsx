import { useEffect } from "preact/hooks";
import { MOST_REPLIES, repliesAtOnce } from "../chat/chat";
import { Button } from "../controls/Button";
import { NumberField, Section, Select, TextArea } from "../controls/fields";
import { toast } from "../controls/toast";
import { firstFields } from "../state/fields";
import { controls, preferences, setPreferences } from "../state/server";
import type { Story } from "../state/story";
import { BanSettings } from "./BanSettings";
import { ModelChooser } from "./ModelChooser";
import { PresetChooser } from "./PresetChooser";
import { SamplerControl } from "./SamplerControl";
import { useSampler } from "./use-sampler";

const THINKING = [
  ["null", "As the model prefers"],
  ["true", "On"],
  ["false", "Off"],
] as const;
const SHARED_FIELDS = ["system_prompt", "preset", "thinking", "template", "ban_lists", "bans"] as const;
/** These stand beside the settings that they belong with, and not in their groups. */
const PLACED = ["reasoning_budget", "ban_cliches"];

export function SettingsPanel({ story }: { story: Story }) {
  const sampler = useSampler(story);
  // The model may have been switched from elsewhere.
  useEffect(() => void controls.refresh(), []);
  if (!controls.value) return null;

  const { groups, templates, model } = controls.value;
  const all = groups.flatMap((group) => group.controls);
  const draw = (chosen: typeof all) =>
    chosen.map((each) => <SamplerControl key={each.name} control={each} sampler={sampler} />);
  const named = (name: string) => draw(all.filter((each) => each.name === name));
  const usesTemplate = story.kind === "chat" || story.get("instruct");
  const thinking = `${story.get("thinking")}` as const;

  return (
    <div class="stack settings">
      <ModelChooser />
      {(usesTemplate || story.get("system_prompt") !== "") && (
        <TextArea
          label="System prompt"
          placeholder="How the model should behave"
          value={story.get("system_prompt")}
          onInput={(system_prompt) => story.set({ system_prompt })}
        />
      )}
      <PresetChooser story={story} sampler={sampler} />
      {draw(all.filter((each) => each.basic && !PLACED.includes(each.name)))}
      <Section title="Thinking" note={story.get("thinking") === null ? "" : story.get("thinking") ? "On" : "Off"}>
        <Select
          label="Think before answering"
          help={
            model?.can_think ? "Slower, but better at hard questions." : "This model's template has no such switch."
          }
          options={THINKING}
          value={thinking}
          onInput={(value) => story.set({ thinking: JSON.parse(value) })}
        />
        {named("reasoning_budget")}
      </Section>
      <BanSettings story={story}>{named("ban_cliches")}</BanSettings>
      {groups.map(({ name, controls: members }) => {
        const rest = members.filter((each) => !each.basic && !PLACED.includes(each.name));
        const changed = rest.filter((each) => sampler.isChanged(each)).length;
        return (
          rest.length > 0 && (
            <Section key={name} title={name} note={changed ? `${changed} changed` : ""}>
              {draw(rest)}
            </Section>
          )
        );
      })}
      {usesTemplate && (
        <Section title={story.kind === "chat" ? "Template and versions" : "Template"} note={story.get("template")}>
          <Select
            label="Instruct template"
            help="How turns are marked in the prompt. The model's own is nearly always right."
            options={[["", "The model's own"], ...templates.map((name) => [name, name] as const)]}
            value={story.get("template")}
            onInput={(template) => story.set({ template })}
          />
          {story.kind === "chat" && (
            <NumberField
              label="Replies at once"
              help="Several versions grow side by side from one reading of the prompt."
              min={1}
              max={MOST_REPLIES}
              slider={[1, MOST_REPLIES]}
              value={repliesAtOnce(story)}
              onInput={(replies) => story.set({ ui: { ...story.get("ui"), replies } })}
            />
          )}
        </Section>
      )}
      <div class="settings-foot">
        <p class="help">These settings belong to this {story.kind}.</p>
        <Button onClick={() => makeDefault(story)}>Start new ones with them</Button>
      </div>
    </div>
  );
}

async function makeDefault(story: Story): Promise<void> {
  const before = preferences.value?.new_story ?? {};
  // The short replies that a story starts with would not suit a chat.
  const given = firstFields(story.kind).sampler;
  const sampler = Object.fromEntries(
    Object.entries(story.get("sampler")).filter(([name, value]) => value !== given[name]),
  );
  const new_story = { ...before, ...Object.fromEntries(SHARED_FIELDS.map((name) => [name, story.get(name)])), sampler };
  if (await setPreferences({ new_story })) {
    toast("New chats and stories will start with these settings.", {
      label: "Undo",
      run: () => setPreferences({ new_story: before }),
    });
  }
}
