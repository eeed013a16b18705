"""Turns requests and settings into the structs of expose.h."""

import json
import math
import os
from collections.abc import Sequence
from typing import Any

from kcpp._errors import RequestError
from kcpp._settings import Settings
from kcpp.engine.bans import Ban, text_of
from kcpp.engine.cache_settings import CacheSettings
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.library import Library, utf8
from kcpp.engine.media import shown
from kcpp.engine.open_media import OpenMedia
from kcpp.engine.values import Chat, Request

_TEXTS = (
    "cache_key",
    "suffix",
    "prediction",
    "negative_prompt",
    "reasoning_start",
    "reasoning_end",
    "reasoning_budget_message",
)


def _json(value: Any, field: str) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (ValueError, RecursionError):
        raise RequestError("holds a number that is not finite, or is nested too deeply", field) from None


class Marshaller:
    """A struct does not own what it points to. This does, so it must outlive the call that reads the struct."""

    def __init__(self, library: Library, media: OpenMedia | None = None) -> None:
        self._library, self._media = library, media
        self._kept: list[Any] = []

    def with_marks(self, text: str, field: str) -> str:
        """In place of its images and sounds. Without a model to open those, they are only named."""
        return self._media.marked(text, field, self._kept) if self._media else shown(text)

    def tokens(self, tokens: Sequence[int], field: str) -> Any:
        try:
            return self._array("int32_t", list(tokens))
        except OverflowError:
            raise RequestError("a token id is far outside this model's vocabulary", field) from None

    def cache_options(self, settings: CacheSettings) -> Any:
        reuse = "NONE" if settings.no_cache else "EXACT" if settings.exact_cache else "APPROXIMATE"
        folder = b"" if settings.no_disk_cache else os.fsencode(settings.disk_cache_folder)
        return self._struct(
            "kcpp_cache_options",
            **self._library.text_fields(self._kept, folder=folder),
            ram_bytes=max(settings.cache_ram << 20, -1),
            disk_bytes=max(settings.cache_disk << 20, -1),
            disk_bytes_per_hour=max(settings.cache_writes << 20, -1),
            reuse=getattr(self._library.c, f"KCPP_REUSE_{reuse}"),
            checkpoints=settings.checkpoints,
            checkpoint_interval=settings.checkpoint_interval,
            refresh=not settings.no_cache_refresh,
            smart_context=settings.smart_context,
        )

    def chat(self, chat: Chat) -> Any:
        return self._struct(
            "kcpp_chat",
            **self._texts(
                messages=self.with_marks(_json(chat.messages, "messages"), "messages"),
                tools=_json(chat.tools, "tools"),
                template_variables=_json(dict(chat.template_variables), "template_variables"),
                required_tool=chat.required_tool,
                template_name=chat.template_name,
                template_source=chat.template_source,
            ),
            tool_choice=getattr(self._library.c, f"KCPP_TOOL_CHOICE_{chat.tool_choice.upper()}"),
            parallel_tool_calls=chat.parallel_tool_calls,
            continue_assistant_turn=chat.continue_assistant_turn,
            add_generation_prompt=chat.add_generation_prompt,
            separate_reasoning=chat.separate_reasoning,
        )

    def request(self, request_id: int, request: Request, bans: Sequence[str | Ban]) -> Any:
        settings = request.settings
        if isinstance(request.prompt, Chat):
            prompt = {"chat": self.chat(request.prompt)}
        elif isinstance(request.prompt, str):
            prompt = self._texts(prompt=self.with_marks(request.prompt, "prompt"))
        else:
            prompt = {"tokens": self.tokens(request.prompt, "prompt"), "token_count": len(request.prompt)}
        return self._struct_from(
            settings,
            "kcpp_request",
            id=request_id,
            **prompt,
            **self._texts(**{name: getattr(settings, name) for name in _TEXTS}),
            **self._texts(memory=self.with_marks(settings.memory, "memory")),
            stops=self.strings(settings.stop_sequence),
            sampling=self._sampling(settings),
            bans=self._bans(bans),
            grammar=self._grammar(settings, request.grammar_prefix),
            reasoning_budget=settings.thinking_tokens,
            top_logprobs=settings.top_logprobs if settings.wants_scores else -1,
            score_prompt=settings.echo and settings.wants_scores,
            explain_scores=request.explain,
            stream=request.stream,
            return_tokens=request.return_tokens,
            score_from=request.score_from,
            refuse_overflow=request.refuses_overflow,
        )

    def _sampling(self, settings: GenerationSettings) -> Any:
        biases = settings.logit_bias | dict.fromkeys(settings.custom_token_bans, -math.inf)
        return self._struct_from(
            settings,
            "kcpp_sampling",
            seed=settings.sampler_seed,
            bias_tokens=self._array("int32_t", list(biases)),
            biases=self._array("float", list(biases.values())),
            bias_count=len(biases),
            sampler_order=self._array("int32_t", settings.sampler_order),
            sampler_order_count=len(settings.sampler_order),
            dry_sequence_breakers=self.strings(settings.dry_sequence_breakers),
        )

    def _bans(self, bans: Sequence[str | Ban]) -> Any:
        c = self._library.c
        flags, keep = self._array("uint8_t", len(bans)), self._array("float", len(bans))
        for index, ban in enumerate(bans):
            if not isinstance(ban, str):
                flags[index] = ban.whole_word * c.KCPP_BAN_WHOLE_WORD | (ban.pattern is not None) * c.KCPP_BAN_PATTERN
                keep[index] = ban.keep
        return self._struct("kcpp_bans", texts=self.strings(list(map(text_of, bans))), flags=flags, keep=keep)

    def _grammar(self, settings: GenerationSettings, prefix: str) -> Any:
        text = settings.grammar_text
        if not text.strip():
            return self._library.ffi.NULL
        return self._struct(
            "kcpp_grammar",
            **self._texts(text=text, root=settings.grammar_root, prefix=prefix),
            triggers=self.strings(settings.grammar_triggers),
            is_schema=text.lstrip().startswith("{"),  # no GBNF rule's name can start so
        )

    def strings(self, texts: Sequence[str]) -> Any:
        encoded = list(map(utf8, texts))
        joined = self._keep(self._library.ffi.from_buffer(b"".join(encoded)))
        lengths = self._array("size_t", list(map(len, encoded)))
        return self._struct("kcpp_strings", bytes=joined, lengths=lengths, count=len(encoded))

    def _struct_from(self, settings: Settings, name: str, /, **fields: Any) -> Any:
        """A field that is not given comes from the setting of the same name."""
        shared = type(settings).model_fields.keys() & self._library.field_names(name)
        return self._struct(name, **({field: getattr(settings, field) for field in shared} | fields))

    def _struct(self, name: str, /, **fields: Any) -> Any:
        return self._keep(self._library.struct(name, **fields))

    def _array(self, element: str, content: list[Any] | int) -> Any:
        return self._keep(self._library.ffi.new(f"{element}[]", content))

    def _texts(self, **texts: str) -> dict[str, Any]:
        return self._library.text_fields(self._kept, **{name: utf8(text) for name, text in texts.items()})

    def _keep(self, pointer: Any) -> Any:
        self._kept.append(pointer)
        return pointer
