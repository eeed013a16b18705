import { useLayoutEffect, useRef } from "preact/hooks";
import { onDemand } from "../controls/lazy";

const typesetter = onDemand(() => import("./typeset"));

/** Shows the TeX itself until the typesetter has arrived, and where that cannot read it. */
export function Formula({ tex, isDisplay }: { tex: string; isDisplay: boolean }) {
  const span = useRef<HTMLSpanElement>(null);
  const loaded = typesetter();

  useLayoutEffect(() => {
    if (!span.current || (typeof loaded === "object" && loaded.typeset(tex, isDisplay, span.current))) return;
    span.current.replaceChildren(Object.assign(document.createElement("code"), { textContent: tex.trim() }));
  }, [tex, isDisplay, loaded]);

  return <span ref={span} class={isDisplay ? "formula display" : "formula"} />;
}
