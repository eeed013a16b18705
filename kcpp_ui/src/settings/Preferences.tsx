import { useState } from "preact/hooks";
import { Button } from "../controls/Button";
import { Dialog, showDialog } from "../controls/Dialog";
import { Select, Switch } from "../controls/fields";
import { Tabs } from "../controls/Tabs";
import { keysOf, SHORTCUTS } from "../shell/shortcuts";
import { allowsRemoteImages, setRemoteImages, theme } from "../state/layout";
import { preferences, setPreferences } from "../state/server";
import { MODIFIER } from "../util/input";

const TABS = ["General", "Shortcuts"] as const;
type Tab = (typeof TABS)[number];

const THEMES = [
  ["system", "Follow the system"],
  ["light", "Light"],
  ["dark", "Dark"],
] as const;

const KEYS = {
  Anywhere: [
    ...Object.entries(SHORTCUTS).map(([key, { label }]) => [label, keysOf(key)]),
    ["Ban the selected phrase", `${MODIFIER}+E`],
    ["Stop the reply", "Esc"],
  ],
  "In a chat": [
    ["Send", "Enter"],
    ["Add a line", "Shift+Enter"],
    ["Continue the reply", "Alt+Enter"],
  ],
  "While the message box is empty": [
    ["Write another reply", `${MODIFIER}+Enter`],
    ["Previous version", "←"],
    ["Next version, or a new one", "→"],
    ["Edit your last message", "↑"],
  ],
  "In a story": [
    ["Write", `${MODIFIER}+Enter`],
    ["Write at the cursor", "Alt+Enter"],
    ["Write the last passage again", `${MODIFIER}+Shift+Enter`],
    ["Find and replace", `${MODIFIER}+F`],
    ["Other tokens at the cursor", `${MODIFIER}+.`],
  ],
};

export function showPreferences(first: Tab): void {
  showDialog((close) => <Preferences first={first} onClose={close} />);
}

function Preferences({ first, onClose }: { first: Tab; onClose: () => void }) {
  const [tab, setTab] = useState(first);
  return (
    <Dialog title="Preferences" onClose={onClose}>
      <div>
        <Tabs label="Preferences" tabs={TABS} chosen={tab} onChoose={setTab}>
          {tab === "General" ? <General /> : <Shortcuts />}
        </Tabs>
      </div>
    </Dialog>
  );
}

function General() {
  const hasDefaults = Object.keys(preferences.value?.new_story ?? {}).length > 0;
  return (
    <div class="stack">
      <Select label="Theme" options={THEMES} value={theme.value} onInput={(value) => (theme.value = value)} />
      <Switch
        label="Show images from other sites"
        help="A reply or a card can name an image on the web. Loading it tells that site your address, and whatever the link holds."
        value={allowsRemoteImages}
        onInput={setRemoteImages}
      />
      {hasDefaults && (
        <div class="list-line">
          <span>New chats and stories start with your own settings.</span>
          <Button onClick={() => setPreferences({ new_story: {} })}>Forget them</Button>
        </div>
      )}
    </div>
  );
}

function Shortcuts() {
  return (
    <div class="shortcuts">
      {Object.entries(KEYS).map(([title, keys]) => (
        <div key={title}>
          <h3>{title}</h3>
          <dl>
            {keys.map(([label, key]) => (
              <div key={label} class="field-line">
                <dt>{label}</dt>
                <dd>
                  <kbd>{key}</kbd>
                </dd>
              </div>
            ))}
          </dl>
        </div>
      ))}
    </div>
  );
}
