import { fileUrl } from "../state/files";
import "./context.css";

/** A picture, or the name's first letter. */
export function Avatar({ name, file }: { name: string; file: string | null }) {
  const url = file && fileUrl(file);
  if (url) return <img class="portrait" src={url} alt="" />;
  return (
    <span class="portrait" aria-hidden="true">
      {[...name.trim()][0]?.toUpperCase() ?? "?"}
    </span>
  );
}
