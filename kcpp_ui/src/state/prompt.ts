import type { PromptMessage } from "../api/completions";
import type { Message } from "./message";

/**
 * The chat as the model should see it. Replies without text are left out, and the user's messages on either side of one
 * are joined, because many chat templates reject roles that do not alternate. Only a reply that is being continued keeps
 * its thinking.
 */
export function toPrompt(messages: readonly Message[]): PromptMessage[] {
  const prompt: PromptMessage[] = [];
  for (const message of messages) {
    const { role, text } = message;
    const thinking = message.role === "assistant" && message === messages.at(-1) ? message.thinking.value : "";
    if (text.value === "" && thinking === "") continue;
    const previous = prompt.at(-1);
    if (previous?.role === role) previous.content += `\n\n${text.value}`;
    else prompt.push({ role, content: text.value, ...(thinking && { reasoning_content: thinking }) });
  }
  return prompt;
}
