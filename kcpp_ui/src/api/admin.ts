import { askForText } from "../controls/Dialog";
import { errorOf, unreachable } from "./http";
import { bearer, currentPassword } from "./password";

let adminPassword = "";

/** Calls a route under /api/admin/, which may have a password of its own. Null if the user declines to give that. */
export async function admin<Answer>(route: string, body?: object): Promise<Answer | null> {
  for (;;) {
    const response = await fetch(`/api/admin/${route}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: bearer(adminPassword || currentPassword()) },
      body: JSON.stringify(body),
    }).catch(unreachable);
    if (response.ok) return response.json();
    if (response.status !== 401) throw await errorOf(response);
    const help = adminPassword ? "That password is not right." : "Switching the model needs it.";
    adminPassword =
      (await askForText({ title: "Admin password", label: "Password", action: "Unlock", help, isSecret: true })) ?? "";
    if (!adminPassword) return null;
  }
}
