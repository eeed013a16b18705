import { type Signal, signal } from "@preact/signals";
import { api, request } from "../api/http";
import type { FileInfo } from "../api/types";

const MOST_URLS = 500;

const known = signal<Readonly<Record<string, FileInfo>>>({});
const urls = new Map<string, Signal<string | undefined>>();

export function fileInfo(id: string): FileInfo | undefined {
  return known.value[id];
}

export function noteFiles(files: FileInfo[]): void {
  if (files.length > 0) known.value = { ...known.peek(), ...Object.fromEntries(files.map((file) => [file.id, file])) };
}

export async function uploadFile(file: File): Promise<FileInfo> {
  const info = await api<FileInfo>("POST", `files?name=${encodeURIComponent(file.name)}`, file);
  noteFiles([info]);
  return info;
}

export async function fetchFile(id: string): Promise<Blob> {
  return (await request(`/app/files/${id}`)).blob();
}

/** For `<img>` and `<audio>`, which cannot send the password. Undefined until the file has arrived. */
export function fileUrl(id: string): string | undefined {
  let url = urls.get(id);
  if (!url) {
    const arriving = signal<string | undefined>();
    fetchFile(id).then(
      (blob) => (arriving.value = URL.createObjectURL(blob)),
      () => urls.delete(id),
    );
    url = arriving;
  }
  urls.delete(id);
  urls.set(id, url);
  for (const [oldest, held] of urls) {
    if (urls.size <= MOST_URLS) break;
    urls.delete(oldest);
    URL.revokeObjectURL(held.peek() ?? "");
  }
  return url.value;
}
