import { useEffect, useRef } from "preact/hooks";
import { enterPassword } from "../api/password";

export function PasswordForm({ wasWrong }: { wasWrong: boolean }) {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);

  function submit(event: Event) {
    event.preventDefault();
    enterPassword(field.current?.value ?? "");
    field.current?.select();
  }

  return (
    <form class="password column" onSubmit={submit}>
      <label for="password">This server needs a password</label>
      <div class="password-row">
        <input ref={field} id="password" type="password" autocomplete="current-password" required />
        <button type="submit" class="button primary">
          Unlock
        </button>
      </div>
      {wasWrong && <p role="alert">That password is not right.</p>}
    </form>
  );
}
