import { request } from "./http";
import { eventData } from "./sse";

export interface PromptMessage {
  role: "user" | "assistant";
  content: string;
  reasoning_content?: string;
}

/** More of a reply. Either part may be empty. */
export interface Delta {
  text: string;
  thinking: string;
}

export interface Usage {
  generatedTokens: number;
  tokensPerSecond: number;
  promptTokens: number;
  reusedTokens: number;
  /** Prompt tokens dropped because the context was full. */
  trimmedTokens: number;
}

export interface Completion {
  hitLengthLimit: boolean;
  usage: Usage | null;
}

interface Chunk {
  choices?: {
    delta?: { content?: string | null; reasoning_content?: string | null };
    finish_reason?: string | null;
  }[];
  usage?: {
    prompt_tokens: number;
    completion_tokens: number;
    prompt_tokens_details?: { cached_tokens: number };
    trimmed_tokens?: number;
  } | null;
  timings?: { predicted_per_second: number | null };
  error?: { message: string };
}

/**
 * Streams the answer to `messages`, or the rest of the last one if that is the assistant's.
 * Throws unless the reply ends properly. Aborting `signal` cancels the generation on the server, and throws too.
 */
export async function streamCompletion(
  messages: PromptMessage[],
  signal: AbortSignal,
  onDelta: (delta: Delta) => void,
): Promise<Completion> {
  const response = await request("/v1/chat/completions", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ messages, stream: true, stream_options: { include_usage: true } }),
    signal,
  });

  let finishReason: string | null = null;
  let usage: Usage | null = null;
  for await (const data of eventData(response)) {
    signal.throwIfAborted();
    if (data === "[DONE]") continue;
    const chunk = parseChunk(data);
    if (chunk.error) throw new Error(`The server failed during the reply: ${chunk.error.message}`);
    const choice = chunk.choices?.[0];
    if (choice?.delta) onDelta({ text: choice.delta.content ?? "", thinking: choice.delta.reasoning_content ?? "" });
    finishReason = choice?.finish_reason ?? finishReason;
    usage = usageOf(chunk) ?? usage;
  }
  if (finishReason === null) throw new Error("The connection to the server was lost before the reply finished.");
  return { hitLengthLimit: finishReason === "length", usage };
}

function parseChunk(data: string): Chunk {
  try {
    return JSON.parse(data);
  } catch (cause) {
    throw new Error("The server sent something that is not part of a reply.", { cause });
  }
}

function usageOf({ usage, timings }: Chunk): Usage | null {
  if (!usage) return null;
  return {
    generatedTokens: usage.completion_tokens,
    tokensPerSecond: timings?.predicted_per_second ?? 0,
    promptTokens: usage.prompt_tokens,
    reusedTokens: usage.prompt_tokens_details?.cached_tokens ?? 0,
    trimmedTokens: usage.trimmed_tokens ?? 0,
  };
}
