import type { ReadonlySignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { passwordNeed } from "../api/password";
import type { Chat } from "../state/chat";
import type { ModelName } from "../state/model";
import { isComposing, isTouchScreen } from "../util/input";
import { Composer } from "./Composer";
import { Header } from "./Header";
import { PasswordForm } from "./PasswordForm";
import { Transcript } from "./Transcript";
import { Welcome } from "./Welcome";

interface Props {
  chat: Chat;
  modelName: ModelName;
  saveFailed: ReadonlySignal<boolean>;
}

export function App({ chat, modelName, saveFailed }: Props) {
  const messageBox = useRef<HTMLTextAreaElement>(null);

  function focusMessageBox() {
    // On a touch screen this would raise the keyboard over the chat.
    if (!isTouchScreen()) messageBox.current?.focus();
  }

  /** For controls that vanish or are disabled once used, which would leave the keyboard focus nowhere. */
  const thenFocusMessageBox = (action: () => void) => () => {
    action();
    focusMessageBox();
  };

  const isLocked = passwordNeed.value !== null;
  useEffect(focusMessageBox, [isLocked]);

  useEffect(() => {
    function stopOnEscape(event: KeyboardEvent) {
      if (event.key === "Escape" && !isComposing(event)) chat.stop();
    }
    window.addEventListener("keydown", stopOnEscape);
    return () => window.removeEventListener("keydown", stopOnEscape);
  }, [chat]);

  const isEmpty = chat.messages.value.length === 0;
  return (
    <div class="app">
      <Header modelName={modelName} isEmpty={isEmpty} onNewChat={thenFocusMessageBox(() => chat.startNew())} />
      <main>
        {isEmpty ? (
          <Welcome
            canRestore={chat.previous.value.length > 0}
            onRestore={thenFocusMessageBox(() => chat.restorePrevious())}
          />
        ) : (
          <Transcript messages={chat.messages.value} onResume={thenFocusMessageBox(() => chat.resume())} />
        )}
        {saveFailed.value && (
          <p class="save-warning column" role="alert">
            The browser's storage is full or turned off, so this chat will not survive a reload.
          </p>
        )}
        {isLocked ? (
          <PasswordForm wasWrong={passwordNeed.value === "wrong"} />
        ) : (
          <Composer chat={chat} messageBox={messageBox} onButtonUsed={focusMessageBox} />
        )}
      </main>
    </div>
  );
}
