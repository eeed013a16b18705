import type { PromptMessage } from "../api/completions";
import type { Message } from "./message";

/**
 * The chat as the model should see it. Replies without text are left out, and the user's messages on either side of one
 * are joined, because many chat templates reject roles that do not alternate.
 */
export function toPrompt(messages: readonly Message[]): PromptMessage[] {
  const prompt: PromptMessage[] = [];
  for (const { role, text } of messages) {
    if (text.value === "") continue;
    const previous = prompt.at(-1);
    if (previous?.role === role) previous.content += `\n\n${text.value}`;
    else prompt.push({ role, content: text.value });
  }
  return prompt;
}
