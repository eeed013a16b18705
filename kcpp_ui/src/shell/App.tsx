import type { ComponentChildren } from "preact";
import { passwordNeed } from "../api/password";
import { IconButton } from "../controls/Button";
import { Dialogs } from "../controls/Dialog";
import { Tabs } from "../controls/Tabs";
import { Toasts } from "../controls/toast";
import { useModal } from "../controls/use-modal";
import { Sidebar } from "../sidebar/Sidebar";
import { closeDrawer, isNarrow, isSidebarOpen, PANEL_TABS, panel } from "../state/layout";
import { openStory, view } from "../state/navigation";
import { focusMainInput } from "../util/input";
import { DropZone } from "./DropZone";
import { Header } from "./Header";
import { PasswordForm } from "./PasswordForm";
import { ChatView, ContextPanel, Library, SettingsPanel, StoryEditor } from "./parts";
import { Troubles } from "./Troubles";

export function App() {
  const isLocked = passwordNeed.value !== null;
  return (
    <>
      <div class="app" hidden={isLocked}>
        {isSidebarOpen() && !isLocked && (
          <Side label="Sidebar" edge="left" onClose={closeDrawer}>
            <Sidebar />
          </Side>
        )}
        <div class="center">
          <Header />
          <main>
            <Troubles />
            <MainView />
          </main>
        </div>
        {!isLocked && <Panel />}
      </div>
      {isLocked && <PasswordForm wasWrong={passwordNeed.value === "wrong"} />}
      <Dialogs />
      <DropZone />
      <Toasts />
    </>
  );
}

function MainView() {
  const shown = view.value;
  if (shown.name === "opening") return null;
  if (shown.name === "library") return <Library />;
  const { story } = shown;
  return story.kind === "chat" ? (
    <ChatView key={story.id} story={story} />
  ) : (
    <StoryEditor key={story.id} story={story} />
  );
}

function Panel() {
  const story = openStory.value;
  if (!story || !panel.value) return null;
  function close() {
    panel.value = null;
    focusMainInput();
  }
  return (
    <Side label="Side panel" edge="right" onClose={close}>
      <div class="panel">
        <IconButton class="panel-close" icon="close" label="Close the panel" onClick={close} />
        <Tabs label="Side panel" tabs={PANEL_TABS} chosen={panel.value} onChoose={(tab) => (panel.value = tab)}>
          {panel.value === "Settings" ? (
            <SettingsPanel key={story.id} story={story} />
          ) : (
            <ContextPanel key={story.id} story={story} />
          )}
        </Tabs>
      </div>
    </Side>
  );
}

interface SideProps {
  label: string;
  edge: "left" | "right";
  onClose: () => void;
  children: ComponentChildren;
}

function Side(props: SideProps) {
  if (isNarrow.value) return <Drawer {...props} />;
  return (
    <aside class={`side ${props.edge}`} aria-label={props.label}>
      {props.children}
    </aside>
  );
}

function Drawer({ label, edge, onClose, children }: SideProps) {
  return (
    <dialog class={`side drawer ${edge}`} aria-label={label} {...useModal(onClose)}>
      {children}
    </dialog>
  );
}
