// CodeMirror adds its rules in a <style> element, which the security policy forbids. A constructed sheet is allowed.
import { StyleModule } from "style-mod";

const sheet = new CSSStyleSheet();
document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];

StyleModule.mount = (_root, modules) => {
  const rules = [modules].flat().map((module) => module.getRules());
  sheet.replaceSync(rules.join("\n"));
};
