import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { admin } from "../api/admin";
import { request } from "../api/http";
import { Button } from "../controls/Button";
import { Dialog, showDialog } from "../controls/Dialog";
import { toast, toastError } from "../controls/toast";
import { controls, model } from "../state/server";

const SPECIAL_NAMES: Record<string, string> = {
  initial_model: "The model that kcpp started with",
  unload_model: "No model, to free the memory",
};

const isSwitching = signal(false);

/** Draws nothing unless the server is in admin mode. */
export function ModelChooser() {
  const [isAllowed, setAllowed] = useState(false);
  useEffect(() => {
    request("/api/extra/version")
      .then((response) => response.json())
      .then((features: { admin: number }) => setAllowed(features.admin > 0), toastError);
  }, []);
  if (!isAllowed) return null;
  return (
    <div class="list-line">
      <div>
        <div class="ellipsis">{isSwitching.value ? "Loading…" : (model.value?.name ?? "No model is loaded")}</div>
        <p class="help">For everyone on this server.</p>
      </div>
      <Button disabled={isSwitching.value} onClick={() => switchModel().catch(toastError)}>
        Switch model
      </Button>
    </div>
  );
}

async function switchModel(): Promise<void> {
  const names = await admin<string[]>("list_options");
  const filename = names && (await choose(names));
  if (!filename) return;
  isSwitching.value = true;
  try {
    await admin("reload_config", { filename, wait: true });
  } finally {
    await controls.refresh();
    isSwitching.value = false;
  }
  toast(model.value ? `${model.value.name} is ready.` : "The model is unloaded.");
}

function choose(names: string[]): Promise<string | null> {
  return showDialog<string | null>((close) => (
    <Dialog title="Switch model" onClose={() => close(null)}>
      <div class="model-list">
        {names.map((name) => (
          <Button key={name} onClick={() => close(name)}>
            {SPECIAL_NAMES[name] ?? name}
          </Button>
        ))}
      </div>
      <p class="help">Start kcpp with --admindir to list the models and config files in a folder.</p>
    </Dialog>
  ));
}
