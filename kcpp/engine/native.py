"""A model in this process. Each method is one call of expose.h, and releases the GIL while it runs."""

import dataclasses
import json
import os
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kcpp._errors import EngineError, KcppError
from kcpp.engine.adapters import Adapter
from kcpp.engine.bans import text_of
from kcpp.engine.library import Library, utf8
from kcpp.engine.load_marshal import LoadMarshaller
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.marshal import Marshaller
from kcpp.engine.memory_use import MemoryEstimate
from kcpp.engine.native_adapters import NativeAdapters
from kcpp.engine.open_media import OpenMedia
from kcpp.engine.scores import read_scores
from kcpp.engine.values import (
    Chat,
    Event,
    Finished,
    FinishReason,
    MemoryKind,
    ModelInfo,
    PromptScores,
    Reading,
    Request,
    StateInfo,
    Text,
    TokenScore,
    ToolCallDelta,
    Usage,
)

if TYPE_CHECKING:
    from kcpp.engine.hooks import LogitArray
    from kcpp.engine.native_hooks import NativeHooks


class NativeModel:
    """Any thread may call any method, except that `close` must come after all other calls have returned."""

    def __init__(
        self,
        path: Path,
        settings: LoadSettings,
        on_progress: Callable[[float], None] | None = None,
        verbose: bool = False,
    ) -> None:
        """An exception from `on_progress` cancels the load, and is raised from here."""
        self._library = library = Library(verbose, settings.log_level)
        self._c = library.c
        self._unfinished: dict[int, Request] = {}
        self._hooks: dict[int, NativeHooks] = {}
        self._spellings: dict[int, bytes] = {}
        raised: list[BaseException] = []

        def report(fraction: float, _user_data: Any) -> bool:
            if on_progress:
                on_progress(fraction)
            return True

        callback = library.ffi.callback(
            "kcpp_progress_callback", report, error=0, onerror=lambda _type, error, _trace: raised.append(error)
        )
        marshaller = LoadMarshaller(library)
        options = marshaller.model_options(path, settings)
        options.on_progress = callback
        handle = library.ffi.new("kcpp_model**")
        library.call(self._c.kcpp_model_open, options, handle, allow=(self._c.KCPP_CANCELLED,))
        if raised:
            raise raised[0]
        self._handle = handle[0]
        self._media = OpenMedia(library, self._handle, settings)
        self._adapters = NativeAdapters(library, lambda: self._handle)
        self.info = self._describe()

    def stop(self) -> None:
        """Cancels every request and writes the disk cache. `wait_event` gives their last events, and then None."""
        self._c.kcpp_model_stop(self._handle)

    def close(self) -> None:
        handle, self._handle = self._handle, self._library.ffi.NULL
        self._media.clear()
        self._c.kcpp_model_close(handle)

    def pulse(self) -> int:
        return int(self._c.kcpp_model_pulse(self._handle))

    def tokenize(self, text: str, as_prompt: bool = False) -> list[int]:
        marshaller = Marshaller(self._library, self._media)
        return self.tokenize_bytes(utf8(marshaller.with_marks(text, "prompt")), as_prompt, special=True)

    def tokenize_bytes(self, data: bytes, as_prompt: bool, special: bool) -> list[int]:
        function = self._c.kcpp_tokenize if special else self._c.kcpp_tokenize_plain
        # A token for every byte is the worst case, and room for it saves tokenizing twice.
        return array("i", self._fetch(function, data, len(data), as_prompt, room=4 * (len(data) + 16))).tolist()

    def detokenize(self, tokens: Sequence[int], render_special: bool = False) -> str:
        return self.detokenize_bytes(tokens, render_special).decode(errors="replace")

    def detokenize_bytes(self, tokens: Sequence[int], render_special: bool) -> bytes:
        marshaller = Marshaller(self._library)
        return self._fetch(self._c.kcpp_detokenize, marshaller.tokens(tokens, "tokens"), len(tokens), render_special)

    def spelling(self, token: int) -> bytes:
        if token not in self._spellings:
            self._spellings[token] = self._fetch(self._c.kcpp_token_spelling, token)
        return self._spellings[token]

    def special_tokens(self) -> Any:
        return json.loads(self._fetch(self._c.kcpp_model_property, self._c.KCPP_PROPERTY_SPECIAL_TOKENS))

    def state_terms(self) -> dict[str, str]:
        return dict(json.loads(self._fetch(self._c.kcpp_model_property, self._c.KCPP_PROPERTY_STATE_TERMS)))

    def render_chat(self, chat: Chat) -> str:
        marshaller = Marshaller(self._library)
        return self._fetch(self._c.kcpp_chat_render, marshaller.chat(chat), room=65536).decode(errors="replace")

    def tokenize_chat(self, chat: Chat) -> list[int]:
        """The whole prompt, however long."""
        marshaller = Marshaller(self._library, self._media)
        given = marshaller.chat(chat)
        room = 4 * (given.messages_length + given.tools_length) + 65536
        return array("i", self._fetch(self._c.kcpp_chat_tokenize, given, room=room)).tolist()

    def json_schema_to_gbnf(self, schema: str) -> str:
        data = utf8(schema)
        return self._library.fetch(self._c.kcpp_json_schema_to_gbnf, data, len(data), rooms=[65536])[0].decode()

    def submit(self, request_id: int, request: Request) -> None:
        """For one reply. `Request.replies` divides a request for several."""
        (request,) = request.replies()
        marshaller = Marshaller(self._library, self._media)
        submitted = marshaller.request(request_id, request, request.bans)
        submitted.adapters = uses = self._adapters.uses_for(request.settings)
        submitted.adapter_count = len(uses)
        # Before the call, because another thread may receive the request's last event before it returns.
        self._unfinished[request_id] = request
        if request.hooks:
            self._hooks[request_id] = self._hooked(submitted, request)
        try:
            self._library.call(self._c.kcpp_request_submit, self._handle, submitted)
        except KcppError:
            del self._unfinished[request_id]
            self._hooks.pop(request_id, None)
            raise

    def draw(self, request: Request, logits: "LogitArray") -> int | None:
        """The request's first token, from these logits. None if its rules allow none."""
        (request,) = request.replies()
        marshaller = Marshaller(self._library)
        given = marshaller.request(0, request, request.bans)
        hooks = self._hooked(given, request)
        token = self._library.ffi.new("int32_t*")
        try:
            row = self._library.ffi.from_buffer("float[]", logits)
            self._library.call(self._c.kcpp_request_draw, self._handle, given, row, token)
        except EngineError as error:
            raise hooks.exception or error from None
        finally:
            hooks.release()
        return token[0] if token[0] >= 0 else None

    def _hooked(self, marshalled: Any, request: Request) -> "NativeHooks":
        from kcpp.engine.native_hooks import NativeHooks

        hooks = NativeHooks(self._library, request.hooks, self.info.vocabulary_size, marshalled.token_count)
        marshalled.hooks = hooks.struct
        return hooks

    def cancel(self, request_id: int) -> None:
        self._c.kcpp_request_cancel(self._handle, request_id)

    def set_adapters(self, adapters: Sequence[Adapter]) -> None:
        """Loads those that are new and unloads those that are left out. If one is refused, nothing changes."""
        self._adapters.replace(adapters)

    def take_turns(self, folder: str) -> None:
        """With every embedder that has this `turn_folder`."""
        path = os.fsencode(folder)
        self._library.call(self._c.kcpp_model_take_turns, self._handle, path, len(path))

    def describe_state(self, slot: int | None) -> StateInfo:
        """With no slot, of the conversation that would be saved now."""
        info = self._library.struct("kcpp_state_info")
        self._library.call(self._c.kcpp_state_describe, self._handle, -1 if slot is None else slot, info)
        return StateInfo(info.tokens, info.bytes)

    def save_state(self, slot: int) -> StateInfo:
        self._library.call(self._c.kcpp_state_save, self._handle, slot)
        return self.describe_state(slot)

    def load_state(self, slot: int) -> StateInfo:
        self._library.call(self._c.kcpp_state_load, self._handle, slot)
        return self.describe_state(slot)

    def clear_states(self) -> None:
        self._library.call(self._c.kcpp_state_clear, self._handle)

    def export_state(self, tokens: Sequence[int] | None, write: Callable[[memoryview], object]) -> list[int]:
        """See kcpp_state_export. An exception from `write` is raised from here."""
        ffi, marshaller = self._library.ffi, Marshaller(self._library)
        raised: list[BaseException] = []

        def write_more(data: Any, length: int, _user_data: Any) -> bool:
            write(memoryview(ffi.buffer(data, length)))
            return True

        callback = ffi.callback(
            "kcpp_write_callback", write_more, error=0, onerror=lambda _type, error, _trace: raised.append(error)
        )
        wanted = (ffi.NULL, 0) if tokens is None else (marshaller.tokens(tokens, "tokens"), len(tokens))
        arguments = (self._handle, *wanted, callback, ffi.NULL)
        rooms, cancelled = [4 * self.info.pool_size], (self._c.KCPP_CANCELLED,)
        saved = self._library.fetch(self._c.kcpp_state_export, *arguments, rooms=rooms, allow=cancelled)
        if raised:
            raise raised[0].with_traceback(None)  # whose frames would point into freed memory
        return array("i", saved[0]).tolist()

    def import_state(self, state: memoryview) -> None:
        with self._library.ffi.from_buffer(state) as data:
            self._library.call(self._c.kcpp_state_import, self._handle, data, len(data))

    def wait_event(self) -> tuple[int, Event] | None:
        """Blocks for the next event of any request, and gives it with that request's id. None once stopped."""
        event = self._library.struct("kcpp_event")
        stopped = (self._c.KCPP_STOPPED,)
        filled = self._library.fetch(
            self._c.kcpp_event_wait, self._handle, -1, event, rooms=(1024, 1024), allow=stopped
        )
        return (event.request_id, self._event(event, filled[0], filled[1])) if filled else None

    def _event(self, event: Any, text: bytes, records: bytes) -> Event:
        if event.kind == self._c.KCPP_EVENT_TEXT:
            text, tokens = text[: len(text) - event.tokens_length], text[len(text) - event.tokens_length :]
            start, end = event.reasoning_length, len(text) - event.tool_calls_length
            calls = [ToolCallDelta(**call) for call in json.loads(text[end:])] if event.tool_calls_length else ()
            scores, ids = self._scores(event, records) if records else (), tuple(array("i", tokens))
            return Text(text[start:end].decode(), scores, text[:start].decode(), calls, ids)
        if event.kind == self._c.KCPP_EVENT_PROMPT_SCORES:
            return PromptScores(self._scores(event, records))
        usage = Usage(*(getattr(event, field.name) for field in dataclasses.fields(Usage)))
        if event.kind == self._c.KCPP_EVENT_PROGRESS:
            return Reading(usage)
        request = self._unfinished.pop(event.request_id)
        bans = request.bans if records else []
        rewinds: Counter[str] = Counter()
        for use in self._library.ffi.from_buffer("kcpp_ban_use[]", records):
            rewinds[text_of(bans[use.ban])] += use.rewinds
        hooks = self._hooks.pop(event.request_id, None)
        reason, seed = FinishReason(event.finish_reason), request.settings.sampler_seed
        return Finished(reason, text.decode(), usage, seed, dict(rewinds), hooks.release() if hooks else None)

    def _scores(self, event: Any, records: bytes) -> list[TokenScore]:
        return read_scores(self._library, records, self.spelling, self._unfinished[event.request_id])

    def _describe(self) -> ModelInfo:
        info = self._library.struct("kcpp_model_info")
        self._library.call(self._c.kcpp_model_describe, self._handle, info)
        facts = {name: getattr(info, name) for name in self._library.field_names("kcpp_model_info")}
        facts |= {name: bool(facts[name]) for name in ("can_shift", "vision", "audio")}
        facts["memory_kind"] = MemoryKind(info.memory_kind)
        for name in ("architecture", "quantization", "chat_template", "devices"):
            wanted = getattr(self._c, f"KCPP_PROPERTY_{name.upper()}")
            facts[name] = self._fetch(self._c.kcpp_model_property, wanted).decode(errors="replace")
        notes = self._fetch(self._c.kcpp_model_property, self._c.KCPP_PROPERTY_NOTES)
        facts["notes"] = tuple(notes.decode(errors="replace").splitlines())
        memory = self._fetch(self._c.kcpp_model_property, self._c.KCPP_PROPERTY_MEMORY)
        facts["memory"] = MemoryEstimate.from_json(memory)
        names = self._fetch(self._c.kcpp_model_property, self._c.KCPP_PROPERTY_TEMPLATE_NAMES)
        return ModelInfo(**facts, template_names=tuple(names.decode(errors="replace").splitlines()))

    def _fetch(self, function: Callable[..., int], *arguments: Any, room: int = 4096) -> bytes:
        return self._library.fetch(function, self._handle, *arguments, rooms=[room])[0]
