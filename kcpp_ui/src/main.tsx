import "./styles/index.css";
import "./state/layout";
import { render } from "preact";
import { App } from "./components/App";
import { Chat } from "./state/chat";
import { watchModelName } from "./state/model";
import { keepInTab } from "./state/tab-storage";

const chat = new Chat();
const saveFailed = keepInTab(chat);
const modelName = watchModelName(chat.isReplying);

render(<App chat={chat} modelName={modelName} saveFailed={saveFailed} />, document.body);
