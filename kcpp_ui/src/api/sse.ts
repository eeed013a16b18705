/** Yields the data of each whole server-sent event until the stream ends or breaks; the caller knows if that was early. */
export async function* eventData(response: Response): AsyncGenerator<string> {
  let data: string[] = [];
  for await (const line of lines(response)) {
    if (line.startsWith("data:")) {
      data.push(line.replace(/^data: ?/, ""));
    } else if (line === "" && data.length > 0) {
      yield data.join("\n");
      data = [];
    }
  }
}

async function* lines(response: Response): AsyncGenerator<string> {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const chunk = await reader.read().catch(() => null);
    if (!chunk || chunk.done) return;
    const parts = (unfinished + chunk.value).split(/\r?\n/);
    unfinished = parts.pop() ?? "";
    yield* parts;
  }
}
