import type { FileInfo } from "../api/types";
import { IconButton } from "../controls/Button";
import { Dialog, showDialog } from "../controls/Dialog";
import { Icon } from "../controls/Icon";
import { toastError } from "../controls/toast";
import { fetchFile, fileInfo, fileUrl } from "../state/files";

const PREVIEW_BYTES = 200_000;

export function Attachment({ id, onRemove }: { id: string; onRemove?: () => void }) {
  const file = fileInfo(id);
  const name = file?.name ?? "A missing file";
  const picture = file?.kind === "image" && fileUrl(id);
  return (
    <li class={picture ? "attachment picture" : "attachment"}>
      <button type="button" title={name} onClick={() => file && preview(file).catch(toastError)}>
        {picture ? (
          <img src={picture} alt={name} />
        ) : (
          <>
            <Icon name={!file || file.kind === "text" ? "file" : file.kind} />
            <span class="ellipsis">{name}</span>
          </>
        )}
      </button>
      {onRemove && <IconButton icon="close" label={`Remove ${name}`} onClick={onRemove} />}
    </li>
  );
}

async function preview(file: FileInfo): Promise<void> {
  const text = file.kind === "text" ? await (await fetchFile(file.id)).slice(0, PREVIEW_BYTES).text() : "";
  await showDialog((close) => (
    <Dialog title={file.name} onClose={close} wide={file.kind !== "audio"}>
      <Preview file={file} text={file.size > PREVIEW_BYTES ? `${text}…` : text} />
    </Dialog>
  ));
}

function Preview({ file, text }: { file: FileInfo; text: string }) {
  if (file.kind === "image") return <img class="file-preview" src={fileUrl(file.id)} alt={file.name} />;
  // biome-ignore lint/a11y/useMediaCaption: the user's own recording has none
  if (file.kind === "audio") return <audio class="file-preview" controls src={fileUrl(file.id)} />;
  return <pre class="file-preview">{text}</pre>;
}
