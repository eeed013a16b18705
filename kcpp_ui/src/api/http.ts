import { fetchWithPassword } from "./password";

/** Fetches from kcpp's server. Anything but a success throws an error whose message is fit to show. */
export async function request(path: string, init?: RequestInit): Promise<Response> {
  const response = await fetchWithPassword(path, init).catch((cause) => {
    throw new Error("The server cannot be reached. Check that kcpp is still running.", { cause });
  });
  if (response.ok) return response;

  const verdict = response.status < 500 ? "refused the request" : "failed";
  const reason = await reasonOf(response);
  throw new Error(`The server ${verdict} (${response.status})${reason ? `: ${reason}` : "."}`);
}

async function reasonOf(response: Response): Promise<string> {
  // A proxy in front of the server answers with a page of its own, not with JSON.
  const body = await response.json().catch(() => null);
  const message: unknown = body?.error?.message;
  return typeof message === "string" ? message : response.statusText;
}
