import { useMemo } from "preact/hooks";
import { BanSelection } from "../shell/parts";
import type { Story } from "../state/story";
import { Composer } from "./Composer";
import { Chat } from "./chat";
import { Transcript } from "./Transcript";
import { Welcome } from "./Welcome";

export function ChatView({ story }: { story: Story }) {
  const chat = useMemo(() => new Chat(story), [story]);
  return (
    <>
      {story.path.value.length === 0 ? <Welcome story={story} /> : <Transcript chat={chat} />}
      <Composer chat={chat} />
      <BanSelection story={story} />
    </>
  );
}
