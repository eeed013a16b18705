"""Puts a prompt together: what stays the same comes first, and what changes comes near the end."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from kcpp.engine.values import Chat
from kcpp.stories import library, nodes, stories
from kcpp.stories.database import Db
from kcpp.stories.items import Item
from kcpp.stories.prompt import lore
from kcpp.stories.prompt.cast import Cast
from kcpp.stories.prompt.chat_history import Attachments, ChatHistory
from kcpp.stories.prompt.counter import Counter
from kcpp.stories.prompt.history import Draft, History
from kcpp.stories.prompt.parts import Insert, Part
from kcpp.stories.prompt.story_history import StoryHistory
from kcpp.stories.prompt.trimming import first_kept
from kcpp.stories.reading import Json
from kcpp.stories.records import Node, Story
from kcpp.stories.tree import path_to, split_at, text_along, units

# A cut costs little where the engine can shift its cache. Elsewhere it costs a whole reading, so it goes deeper.
_SPARE_WITH_SHIFT = 1 / 8
_SPARE_WITHOUT = 1 / 3
_MOST_RESERVED = 2048
_FILL_IN_MARKS = 3  # the tokens that open the prefix, the suffix and the middle


@dataclass(frozen=True)
class Material:
    story: Story
    path: list[Node]
    items: Mapping[str, Item]
    cut: Json


def material_at(db: Db, story_id: str, leaf: str | None) -> Material:
    story = stories.get(db, story_id)
    if leaf:
        nodes.get(db, story_id, leaf, "leaf")
    path = path_to(leaf, nodes.all_of(db, story_id)) if story.kind == "chat" else [nodes.flattened(db, story_id, leaf)]
    return Material(story, path, library.used_by(db, story), stories.last_cut(db, story_id))


@dataclass(frozen=True)
class Target:
    """The model that a prompt is for. `dress` gives a chat its template and that template's variables."""

    counter: Counter
    context: int
    max_length: int
    can_shift: bool
    dress: Callable[[Chat], Awaitable[Chat]]
    attachments: Attachments

    @property
    def reserved(self) -> int:
        """A longer reply goes on all the same: the engine makes room."""
        return min(self.max_length, self.context // 4, _MOST_RESERVED)


@dataclass(frozen=True)
class Assembled:
    draft: Draft
    tokens: list[int]
    suffix: str
    suffix_tokens: int
    cut: Json
    oldest: Json
    lore: list[lore.Found]


async def assemble(material: Material, reply: Node, target: Target) -> Assembled:
    """The prompt from which `reply`, a child of the path's end, grows. It is too long only if no cut would do."""
    story, counter = material.story, target.counter
    cast = Cast.of(story, material.items)
    history = _history_of(material, reply, target)
    found = await asyncio.to_thread(lore.triggered, cast, history.recent) if cast.books else []
    for each, tokens in zip(found, await counter.counts([each.text for each in found]), strict=True):
        each.tokens = tokens
    lore.spend_budget(found, story.lore_budget or target.context // 4)
    head, inserts = _placed(cast, found, history.lore_depth)
    if sum(await counter.counts([part.text for part in head])) > target.context // 2:
        head = [part for part in head if part.kind != "examples"]

    suffix = history.suffix[: target.context]
    suffix_tokens = min(await counter.count(suffix), target.context // 4) + _FILL_IN_MARKS if suffix else 0
    limit = target.context - target.reserved - suffix_tokens
    fixed = [*head, *(insert.part for insert in inserts)]
    room = limit - sum(await counter.counts([part.text for part in fixed]))
    spare = _SPARE_WITH_SHIFT if target.can_shift else _SPARE_WITHOUT
    last_time = history.index_of(material.cut)
    while True:
        start = history.good_start(await first_kept(len(history), history.sizes_of, room, spare, last_time))
        draft = await history.draft(head, inserts, start)
        if isinstance(draft.prompt, Chat):
            draft = replace(draft, prompt=await target.dress(draft.prompt))
        prompt_tokens = await counter.tokens_of(draft.prompt)
        if len(prompt_tokens) <= limit or start >= len(history) - 1:
            break
        # The sizes leave out what the template adds. Now that is known.
        kept = sum(await history.sizes_of(range(start, len(history))))
        room = min(room - 1, kept * min(room, kept) // (kept + len(prompt_tokens) - limit))
    return Assembled(draft, prompt_tokens, suffix, suffix_tokens, history.mark(start), history.oldest(start), found)


def _history_of(material: Material, reply: Node, target: Target) -> History:
    if material.story.kind == "chat":
        shown = [node for node in material.path if not (node.hidden or node.removed)]
        return ChatHistory(shown, reply, target.counter, target.attachments)
    text = text_along([*material.path, reply])
    before, after = (text, "") if reply.at is None else split_at(text, reply.at + units(reply.text))
    return StoryHistory(material.story, before, after, target.counter, target.context)


def _placed(cast: Cast, found: Sequence[lore.Found], lore_depth: int) -> tuple[list[Part], list[Insert]]:
    story = cast.story
    around: dict[str, list[Part]] = {"before_character": [], "after_character": []}
    inserts = []
    for each in sorted((each for each in found if each.included), key=lambda each: each.entry.order):
        entry, part = each.entry, Part("lore", each.name, each.text)
        if entry.position == "depth":
            inserts.append(Insert(entry.depth, part))
        elif story.lore_place == "as_written" or (entry.constant and entry.probability == 100):
            around[entry.position].append(part)
        else:
            inserts.append(Insert(lore_depth, part))
    inserts.append(Insert(story.note_depth, Part("note", "Author's note", cast.expand(story.note))))
    inserts.append(Insert(0 if story.kind == "chat" else lore_depth, cast.last_instructions))
    memory = Part("memory", "Memory", cast.expand(story.memory))
    head = [cast.system, *around["before_character"], cast.description, *around["after_character"], cast.user, memory]
    return [part for part in (*head, cast.examples) if part.text], [insert for insert in inserts if insert.part.text]
