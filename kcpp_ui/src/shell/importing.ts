import { api, newId } from "../api/http";
import type { Imported } from "../api/types";
import { toast, toastError } from "../controls/toast";
import { closeDrawer } from "../state/layout";
import { addressOf, go, startWith } from "../state/navigation";
import { library, stories } from "../state/server";
import { chooseFiles } from "../util/files";
import { count } from "../util/words";

export async function chooseAndImport(): Promise<void> {
  await importFiles(await chooseFiles());
}

/** The server tells each file's kind by its content. A file that fails does not hold up the others. */
export async function importFiles(files: File[]): Promise<void> {
  const results: Imported[] = [];
  if (files.length > 0) closeDrawer();
  for (const file of files) {
    try {
      const result = await api<Imported>("POST", `import?name=${encodeURIComponent(file.name)}&key=${newId()}`, file);
      results.push(result);
      if (result.notes.length > 0) toastError(`${file.name} was imported in part. ${result.notes.join(" ")}`);
    } catch (error) {
      const { message } = error as Error;
      toastError(message.includes(file.name) ? message : `${file.name} was not imported. ${message}`);
    }
  }
  if (results.length === 0) return;
  await Promise.all([stories.refresh(), library.refresh()]);
  announce(results);
}

function announce(results: Imported[]): void {
  const newStories = results.flatMap((result) => result.stories);
  const items = results.flatMap((result) => result.items);
  const [story, item] = [newStories[0], items[0]];
  if (results.length === 1 && story && newStories.length === 1) {
    go(addressOf(story.id));
    toast(`Imported the ${results[0]?.format}.`);
  } else if (!story && item && items.length === 1) {
    const run = () => startWith("chat", { character: item.id }).catch(toastError);
    const offer = item.kind === "character" ? { label: "Start a chat", run } : undefined;
    toast(`Imported the ${results[0]?.format} “${item.name}”.`, offer);
  } else {
    toast(`Imported ${count(newStories.length, "story", "stories")} and ${count(items.length, "library item")}.`);
  }
}
