"""Who is in a story, and what the prompt says about them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from kcpp.stories.items import Character, Item, Lorebook
from kcpp.stories.prompt import macros
from kcpp.stories.prompt.parts import Part
from kcpp.stories.records import Story

_IN_CHARACTER = "You are {{char}}, talking with {{user}}. Stay in character, and write only {{char}}'s next message."
_ADVENTURE = (
    "[A text adventure. A line that starts with > is the player's action. "
    "The narrator then tells what happens, in the second person.]"
)
_EXAMPLE_START = re.compile(r"<start>", re.IGNORECASE)


@dataclass(frozen=True)
class Cast:
    story: Story
    character: Character | None
    character_name: str
    user_name: str
    persona: str
    books: list[tuple[str, Lorebook]]

    @classmethod
    def of(cls, story: Story, items: Mapping[str, Item]) -> Self:
        def named(kind: str, *item_ids: str | None) -> list[Item]:
            found = (items.get(each) for each in dict.fromkeys(item_ids) if each)
            return [item for item in found if item and item.kind == kind]

        character, name, user_name, persona = None, "Assistant", "User", ""
        books = [(item.name, Lorebook.model_validate(item.data)) for item in named("lorebook", *story.lorebooks)]
        for item in named("character", story.character):
            character = Character.model_validate(item.data)
            name = character.nickname or item.name or name
            books += [(item.name, character.book)] if character.book else []
        for item in named("persona", story.persona):
            user_name, persona = item.name or user_name, item.data["description"]
        return cls(story, character, name, user_name, persona, books)

    def expand(self, text: str, original: str = "") -> str:
        values = {"char": self.character_name, "user": self.user_name, "persona": self.persona, "original": original}
        for name in ("description", "personality", "scenario"):
            values[name] = getattr(self.character, name, "")
        return macros.expand(text, values, self.story.id).strip()

    @property
    def greetings(self) -> list[str]:
        written = [self.character.first_mes, *self.character.alternate_greetings] if self.character else []
        return list(filter(None, map(self.expand, written)))

    @property
    def system(self) -> Part:
        usual = {"adventure": _ADVENTURE, "story": "", "chat": _IN_CHARACTER if self.character else ""}[self.story.kind]
        of_the_card = self.expand(self.character.system_prompt, usual) if self.character else ""
        inherited = of_the_card or usual
        return Part("system", "System prompt", self.expand(self.story.system_prompt or inherited, inherited))

    @property
    def description(self) -> Part:
        card = self.character or Character()
        traits = card.personality and f"{self.character_name}'s personality: {card.personality}"
        texts = (card.description, traits, card.scenario and f"Scenario: {card.scenario}")
        return Part("character", self.character_name, "\n\n".join(filter(None, map(self.expand, texts))))

    @property
    def user(self) -> Part:
        about = self.persona.strip() and f"About {self.user_name}: {self.persona}"
        return Part("persona", self.user_name, self.expand(about))

    @property
    def examples(self) -> Part:
        written = _EXAMPLE_START.split(self.character.mes_example if self.character else "")
        heading = f"An example of how {self.character_name} speaks, which has not happened:"
        examples = [f"{heading}\n{each}" for each in map(self.expand, written) if each]
        return Part("examples", "Example dialogue", "\n\n".join(examples))

    @property
    def last_instructions(self) -> Part:
        written = self.character.post_history_instructions if self.character else ""
        return Part("instructions", "Instructions after the history", self.expand(written))
