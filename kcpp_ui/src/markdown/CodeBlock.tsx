import { CopyButton } from "../controls/CopyButton";
import { GrowingText } from "./GrowingText";

export function CodeBlock({ code, language }: { code: string; language: string }) {
  return (
    <div class="code-block">
      <div class="code-bar">
        <span class="code-language">{language}</span>
        <CopyButton text={code} subject="code" />
      </div>
      <pre>
        <code>
          <GrowingText text={code} />
        </code>
      </pre>
    </div>
  );
}
