import "temml/dist/Temml-Local.css";
import temml from "temml";

/** Fills `element` with MathML. Returns false for TeX that is not valid. */
export function typeset(tex: string, isDisplay: boolean, element: HTMLElement): boolean {
  try {
    temml.render(tex, element, { displayMode: isDisplay, throwOnError: true, trust: false, maxSize: [20, 200] });
    return true;
  } catch {
    return false;
  }
}
