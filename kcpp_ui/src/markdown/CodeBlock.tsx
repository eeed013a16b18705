import { useMemo } from "preact/hooks";
import { CopyButton } from "../controls/CopyButton";
import { onDemand } from "../controls/lazy";
import { GrowingText } from "./GrowingText";

const highlighter = onDemand(() => import("./highlight"));

/** Only whole lines are coloured, so growing code is read again once a line and not once a token. */
export function CodeBlock({ code, language }: { code: string; language: string }) {
  const loaded = language && highlighter();
  const lines = code.slice(0, code.lastIndexOf("\n") + 1);
  const coloured = useMemo(() => {
    const spans = typeof loaded === "object" && loaded.highlight(lines, language);
    return spans && <span>{spans}</span>;
  }, [lines, language, loaded]);
  return (
    <div class="code-block">
      <div class="code-bar">
        <span class="code-language">{language}</span>
        <CopyButton text={code.replace(/\n$/, "")} subject="code" />
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre tabIndex={0}>
        <code>
          {coloured}
          <GrowingText text={coloured ? code.slice(lines.length) : code} />
        </code>
      </pre>
    </div>
  );
}
