import { useEffect, useRef } from "preact/hooks";
import logo from "../../../embd_res/icon.svg";
import { enterPassword } from "../api/password";
import { Button } from "../controls/Button";
import { focusMainInput } from "../util/input";

export function PasswordForm({ wasWrong }: { wasWrong: boolean }) {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    field.current?.focus();
    return () => void window.setTimeout(focusMainInput);
  }, []);

  function submit(event: Event) {
    event.preventDefault();
    enterPassword(field.current?.value ?? "");
    field.current?.select();
  }

  return (
    <main class="password">
      <form class="stack" onSubmit={submit}>
        <img src={logo} alt="" width="48" height="48" />
        <h1>
          <label for="password">This server needs a password</label>
        </h1>
        <input ref={field} id="password" class="input" type="password" autocomplete="current-password" required />
        <Button type="submit" kind="primary">
          Unlock
        </Button>
        <p role="alert">{wasWrong && "That password is not right."}</p>
      </form>
    </main>
  );
}
