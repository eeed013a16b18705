"""Clients that hold conversations, and note whatever is wrong with an answer."""

import asyncio
import contextlib
import itertools
import json
from collections import Counter

import aiohttp

from tests.soak.dialects import DIALECTS, objects_in, text_in, values_of
from tests.soak.words import word_of, words_in
from tests.support.app_client import new_id, node
from tests.support.media_files import noise

SECONDS_UNTIL_STUCK = 120
CARD = "You keep the lighthouse, and you remember every word that a visitor gives you. "
# All quote it after their own word, which tempts the cache to splice it from one conversation into another.
DOCUMENT = "".join(f"In the year {1800 + 7 * year} the lamp burned for {year} nights. " for year in range(7))
_SCHEMA = {"type": "object", "properties": {"a": {"enum": [1, 2]}}, "required": ["a"], "additionalProperties": False}
_KINDS = {"plain": 8, "bans": 3, "schema": 3, "picture": 3, "abort": 2, "disconnect": 2, "bad": 1, "side": 1, "app": 1}
_KINDS |= {"twice": 2}
# Kept from its script, the scripted model babbles, and each letter then depends on every cell that it has.
BABBLING = {"temperature": 0, "logit_bias": {str(ord("I")): -100}}


class Clients:
    def __init__(self, session, is_scripted):
        self.session, self._is_scripted = session, is_scripted
        self.done, self.problems, self.goes_on = Counter(), [], True
        self._numbers = itertools.count()

    async def call(self, path, body=None, status=200, method="POST"):
        async with self.session.request(method, path, json=body) as response:
            text = await response.text()
        assert response.status == status, f"{path}: {response.status} {text[:300]}"
        return text

    async def converse(self, chooser):
        while self.goes_on:
            word, dialect = word_of(next(self._numbers)), chooser.choice(DIALECTS)
            messages = [{"role": "system", "content": CARD}]
            # Without a key, only its own text tells a conversation from an edited copy of another.
            key = chooser.choice(["", word])
            first = DOCUMENT if key else f"{DOCUMENT[:200]} {''.join(chooser.choices('aeiou lmnrst', k=260))}"
            for turn in itertools.takewhile(lambda _: self.goes_on, range(chooser.randint(1, 9))):
                (kind,) = chooser.choices(list(_KINDS), list(_KINDS.values()))
                opening = f"{word} is my word. {first} " if turn == 0 else f"Turn {turn}. "
                messages.append({"role": "user", "content": f"{opening}[[>It is {word}, {turn}.]]"})
                try:
                    async with asyncio.timeout(SECONDS_UNTIL_STUCK):
                        reply = await self._take_turn(kind, dialect, messages, word, key, chooser)
                except (AssertionError, TimeoutError, aiohttp.ClientError) as error:
                    self.problems.append(f"{kind} in {dialect.__name__}: {error!r}")
                    break
                self.done.update([kind, dialect.__name__, "requests"])
                messages.append({"role": "assistant", "content": reply or "Yes."})
                if len(messages) > 7 and chooser.random() < 0.5:
                    del messages[3:5]
                if chooser.random() < 0.3:  # as a lorebook's entry changes
                    messages[1] = messages[1] | {"content": messages[1]["content"].replace("word.", "word. So.", 1)}

    async def _take_turn(self, kind, dialect, messages, word, key, chooser):
        if kind == "side":
            await self.call("/api/extra/tokencount", {"messages": messages})
            await self.call("/v1/embeddings", {"input": [each["content"] for each in messages]})
            return ""
        if kind == "app":
            return await self._in_the_app(messages[-1]["content"], word)
        fields = {"max_tokens": 40, "genkey": new_id(), "temperature": 0.8, "cache_key": key} | {
            "bans": {"banned_tokens": ["It is", " the", f"{chooser.random()}", {"pattern": "[aeiou]{2}"}]},
            "schema": {"json_schema": _SCHEMA | {"properties": {"a": {"enum": [1, chooser.randrange(10**6)]}}}},
            "abort": {"max_tokens": 400, "ban_eos_token": True},
            "disconnect": {"max_tokens": 400, "ban_eos_token": True},
            "twice": BABBLING,
            "bad": {"grammar": "root ::= ("},
        }.get(kind, {})
        picture = noise(chooser.randrange(10**6), 56, 56) if kind == "picture" else None
        path, body = dialect(messages, picture, fields, chooser.random() < 0.5)
        answer = asyncio.create_task(self.call(path, body, 400 if kind == "bad" else 200))
        try:
            if kind in ("abort", "disconnect"):
                await asyncio.wait([answer], timeout=chooser.expovariate(1))
            if kind == "disconnect" and not answer.done():
                return ""
            if kind == "abort":
                await self.call("/api/extra/abort", {"genkey": fields["genkey"]})
            objects = objects_in(await answer)
        finally:
            answer.cancel()
        if kind == "twice" and self._is_scripted and len(json.dumps(messages)) < 900:  # or it may be trimmed
            cold = await self.call(*dialect(messages, None, fields | {"cache_prompt": False}, False))
            assert text_in(objects_in(cold)) == text_in(objects), f"{word} had other cells than a cold read gives"
            self.done["compared with a cold read"] += 1
        return "" if kind == "bad" else self._checked(kind, objects, messages, word)

    def _checked(self, kind, objects, messages, word):
        reply = text_in(objects)
        assert not any(values_of(objects, ["error"])), objects[-1]
        assert words_in(json.dumps(objects)) <= {word}, f"{word} was given {reply!r}"
        if len(messages) == 2:
            assert not any(values_of(objects, ["approximate_tokens"])), f"{word} began with another's cells"
        self.done["spliced or shifted"] += any(values_of(objects, ["approximate_tokens"]))
        if kind == "plain" and self._is_scripted:
            assert reply == messages[-1]["content"].rpartition("[[>")[2].removesuffix("]]"), reply
        if kind == "schema":
            assert reply.lstrip().startswith("{"), reply
        if kind == "bans":
            assert "it is" not in reply.lower(), reply
        return reply

    async def _in_the_app(self, text, word):
        path, client, asked, reply_id = f"/app/stories/{new_id()}", {"client": new_id()}, node(text), new_id()
        fields = {"leaf": asked["id"], "sampler": {"max_length": 30}}
        await self.call(path, client | {"kind": "chat", "add": [asked], "set": fields}, method="PUT")
        await self.call(f"{path}/generate", client | {"replies": [reply_id]})
        reply = {"status": "writing"}
        while reply.get("status") == "writing":
            await asyncio.sleep(0.2)
            reply = json.loads(await self.call(path, method="GET"))["nodes"][-1]
        assert reply.get("status", "") in ("", "length"), reply
        assert words_in(reply["text"]) <= {word}, f"{word} was given {reply['text']!r}"
        await self.call(path, client | {"set": {"deleted": True}}, method="PATCH")
        await self.call(path, method="DELETE")
        return ""


@contextlib.asynccontextmanager
async def clients_of(server, is_scripted):
    timeout = aiohttp.ClientTimeout(total=None)
    async with aiohttp.ClientSession(server.url, timeout=timeout) as session:
        yield Clients(session, is_scripted)
