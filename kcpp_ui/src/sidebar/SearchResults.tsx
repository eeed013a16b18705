import { useEffect, useState } from "preact/hooks";
import { api } from "../api/http";
import type { SearchResult } from "../api/types";
import { stories } from "../state/server";
import { StoryRow } from "./StoryList";

const PAUSE_MS = 120;

export function SearchResults({ query }: { query: string }) {
  const [results, setResults] = useState<SearchResult[] | Error | null>(null);

  useEffect(() => {
    let isCurrent = true;
    const timer = window.setTimeout(async () => {
      const answer = await api<{ results: SearchResult[] }>("GET", `search?q=${encodeURIComponent(query)}`).then(
        (found) => found.results,
        (error: Error) => error,
      );
      if (isCurrent) setResults(answer);
    }, PAUSE_MS);
    return () => {
      isCurrent = false;
      window.clearTimeout(timer);
    };
  }, [query, stories.value]);

  if (!results) return null;
  if (results instanceof Error || results.length === 0) {
    return (
      <p class="help" role="status">
        {results instanceof Error ? results.message : "Nothing was found."}
      </p>
    );
  }
  return (
    <ul>
      {results.map((result) => (
        <StoryRow key={result.id} story={result} node={result.node}>
          <small dir="auto">
            {result.snippet.map(({ text, hit }, place) => (hit ? <mark key={place}>{text}</mark> : text))}
          </small>
        </StoryRow>
      ))}
    </ul>
  );
}
