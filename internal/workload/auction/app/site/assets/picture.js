// Turns whatever picture the browser can read into what the API takes: a JPEG of modest size.
import { h } from "./dom.js";

const LONGEST_SIDE = 1200;

export async function toJPEG(file) {
  const source = await createImageBitmap(file).catch(() => {
    throw new Error(`the file ${file.name} is not a picture that this browser can read`);
  });
  const scale = Math.min(1, LONGEST_SIDE / Math.max(source.width, source.height));
  const [width, height] = [source.width, source.height].map((side) => Math.max(1, Math.round(side * scale)));
  const canvas = h("canvas", { width, height });
  const pen = canvas.getContext("2d");
  pen.fillStyle = "white"; // JPEG has no transparency
  pen.fillRect(0, 0, width, height);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(source, 0, 0, width, height);
  source.close();
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.9));
}
