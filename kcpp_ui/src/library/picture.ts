import { uploadFile } from "../state/files";
import { chooseFiles } from "../util/files";

const LONGEST_SIDE_PX = 1024;

/** Asks for a picture and stores it as a PNG, the one kind that can carry a card. Resolves to its id. */
export async function choosePicture(): Promise<string | undefined> {
  const [file] = await chooseFiles("image/*", false);
  if (!file) return undefined;
  const picture = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read.`);
  });
  const scale = Math.min(1, LONGEST_SIDE_PX / Math.max(picture.width, picture.height));
  const canvas = new OffscreenCanvas(Math.ceil(picture.width * scale), Math.ceil(picture.height * scale));
  canvas.getContext("2d")?.drawImage(picture, 0, 0, canvas.width, canvas.height);
  return (await uploadFile(new File([await canvas.convertToBlob()], "avatar.png"))).id;
}
