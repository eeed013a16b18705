import { saveFile } from "../util/files";
import { fetchWithPassword } from "./password";
import type { Conflict } from "./types";

export function newId(): string {
  // `crypto.randomUUID` needs HTTPS, which a phone on the local network lacks.
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => (byte % 36).toString(36)).join("");
}

/** Tells this page's writes from those of other tabs. */
export const CLIENT = newId();

/** Its message is fit to show. */
export class ServerError extends Error {
  constructor(
    message: string,
    /** 0 when there was no answer. */
    readonly status: number,
    readonly conflict?: Conflict,
    /** The part of the request that was refused, such as `set.sampler`. */
    readonly param?: string | null,
  ) {
    super(message);
  }

  /** Whether the same request may succeed later. */
  get isPassing(): boolean {
    return this.status === 0 || this.status === 408 || this.status === 429 || this.status >= 500;
  }
}

export function unreachable(): never {
  throw new ServerError("The server cannot be reached. Check that kcpp is still running.", 0);
}

export async function errorOf(response: Response): Promise<ServerError> {
  // A proxy in front of the server answers with a page of its own, not with JSON.
  const body = await response.json().catch(() => null);
  const reason: unknown = body?.error?.message;
  const text = typeof reason === "string" ? reason : `The server answered ${response.status} ${response.statusText}`;
  return new ServerError(text.trim().replace(/(?<![.!?])$/, "."), response.status, body?.conflict, body?.error?.param);
}

/** Anything but a success throws a `ServerError`. */
export async function request(path: string, init?: RequestInit): Promise<Response> {
  const response = await fetchWithPassword(path, init).catch(unreachable);
  if (!response.ok) throw await errorOf(response);
  return response;
}

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

/** Calls a route under /app/. A `Blob` is sent as it is, and any other body as JSON. */
export async function api<Answer>(method: Method, path: string, body?: unknown, init?: RequestInit): Promise<Answer> {
  const isRaw = body instanceof Blob;
  const response = await request(`/app/${path}`, {
    method,
    headers: body === undefined ? {} : { "Content-Type": isRaw ? "application/octet-stream" : "application/json" },
    body: isRaw ? body : JSON.stringify(body),
    ...init,
  });
  return response.json().catch(unreachable);
}

/** Saves what a route under /app/ gives, under the name that the server chose. A plain link would lack the password. */
export async function download(path: string): Promise<void> {
  const response = await request(`/app/${path}`);
  const disposition = response.headers.get("Content-Disposition") ?? "";
  const encoded = /filename\*=UTF-8''([^;]+)/i.exec(disposition)?.[1];
  const name = encoded ? decodeURIComponent(encoded) : /filename="?([^";]+)/.exec(disposition)?.[1];
  saveFile(name ?? "kcpp", await response.blob().catch(unreachable));
}
