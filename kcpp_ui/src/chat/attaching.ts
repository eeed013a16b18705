import { computed, signal } from "@preact/signals";
import { toastError } from "../controls/toast";
import { uploadFile } from "../state/files";
import { model } from "../state/server";
import type { Story } from "../state/story";

const uploads = signal<readonly { story: Story; file: File }[]>([]);

export function uploadsOf(story: Story): File[] {
  return uploads.value.filter((each) => each.story === story).map((each) => each.file);
}

/** "text files, images or audio", as far as the model takes them. */
export const attachable = computed(() => {
  const kinds = ["text files", model.value?.images && "images", model.value?.audio && "audio"];
  return new Intl.ListFormat("en-GB", { type: "disjunction" }).format(kinds.filter((kind) => typeof kind === "string"));
});

export async function attachFiles(story: Story, files: File[]): Promise<void> {
  const added = files.map((file) => ({ story, file }));
  uploads.value = [...uploads.value, ...added];
  for (const upload of added) {
    const { name } = upload.file;
    try {
      const { id, kind } = await uploadFile(upload.file);
      if ((kind === "image" && !model.value?.images) || (kind === "audio" && !model.value?.audio)) {
        throw new Error(
          `This model takes no ${kind === "image" ? "images" : kind}. Load one that does, with --mmproj.`,
        );
      }
      story.set({ draft_files: [...new Set([...story.get("draft_files"), id])] });
    } catch (error) {
      const { message } = error as Error;
      toastError(message.includes(name) ? message : `${name} was not attached. ${message}`);
    }
    uploads.value = uploads.value.filter((each) => each !== upload);
  }
}
