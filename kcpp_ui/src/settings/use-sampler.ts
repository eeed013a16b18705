import { useEffect, useState } from "preact/hooks";
import type { Control, Item, Sampler } from "../api/types";
import { toastError } from "../controls/toast";
import { fetchItem, itemWithId } from "../state/server";
import type { Story } from "../state/story";

export type Preset = Item<{ description: string; sampler: Sampler }>;
export type StorySampler = ReturnType<typeof useSampler>;

/** A story's sampler settings: its own changes over its preset, over the server's defaults. */
export function useSampler(story: Story) {
  const id = story.get("preset");
  const [fetched, setFetched] = useState<Preset | null>(null);

  useEffect(() => {
    let isCurrent = true;
    if (id) fetchItem<Preset["data"]>(id).then((item) => isCurrent && setFetched(item), toastError);
    return () => {
      isCurrent = false;
    };
  }, [id, itemWithId(id)?.rev]);

  const preset = fetched?.id === id ? fetched : null;
  const own = story.get("sampler");
  return {
    preset,
    own,
    get: ({ name, default: fallback }: Control) => own[name] ?? preset?.data.sampler[name] ?? fallback,
    isChanged: ({ name }: Control) => name in own,
    set: ({ name }: Control, value: unknown) => story.set({ sampler: { ...story.get("sampler"), [name]: value } }),
    reset({ name }: Control) {
      const { [name]: _, ...sampler } = story.get("sampler");
      story.set({ sampler });
    },
  };
}
