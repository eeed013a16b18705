import logo from "../../../embd_res/icon.svg";
import { Button } from "../controls/Button";
import { go, LIBRARY_ADDRESS, startNew } from "../state/navigation";
import { itemWithId } from "../state/server";
import type { Story } from "../state/story";

export function Welcome({ story }: { story: Story }) {
  const character = itemWithId(story.get("character"));
  return (
    <div class="welcome column">
      <img src={logo} alt="" width="52" height="52" />
      <h2>{character ? `Talk with ${character.name}` : "Start a conversation"}</h2>
      <p>Ask a question, paste some text or attach a file.</p>
      <div class="row">
        <Button icon="book" onClick={() => startNew("story")}>
          Write a story
        </Button>
        <Button icon="compass" onClick={() => startNew("adventure")}>
          Play an adventure
        </Button>
        <Button icon="user" onClick={() => go(LIBRARY_ADDRESS)}>
          Meet a character
        </Button>
      </div>
    </div>
  );
}
