import "./styles/index.css";
import { render } from "preact";
import { App } from "./shell/App";
import { listenForShortcuts } from "./shell/shortcuts";
import { startNavigation } from "./state/navigation";

startNavigation();
listenForShortcuts();
render(<App />, document.body);
