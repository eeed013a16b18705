import logo from "../../../embd_res/icon.svg";

export function Welcome({ canRestore, onRestore }: { canRestore: boolean; onRestore: () => void }) {
  return (
    <div class="welcome column">
      <img src={logo} alt="" width="52" height="52" />
      <h2>Start a conversation</h2>
      <p>Ask a question, paste some text or begin a story.</p>
      {canRestore && (
        <button type="button" class="button" onClick={onRestore}>
          Back to the previous chat
        </button>
      )}
    </div>
  );
}
