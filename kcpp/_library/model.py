"""A text model in this process."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self, Unpack, overload

from kcpp._errors import RequestError
from kcpp._library import states
from kcpp._library.asking import Asker, checked_template, text_or_tokens, token_list
from kcpp._library.facts import Facts, special_tokens_of
from kcpp._library.generation import Generation
from kcpp._library.keywords import Keywords, in_callers_words, suggesting
from kcpp._library.kinds import AdapterChoice, Integer, Messages, Prompt, Source, Tokens
from kcpp._library.loaded_adapters import LoadedAdapters, with_scales
from kcpp._library.loading import Fetching, lasting, load_settings, open_model
from kcpp._library.options import ChatOptions, LoadOptions
from kcpp._library.results import Adapter, Score
from kcpp._library.runs import Engine
from kcpp._library.stepper import Stepper
from kcpp.engine.library import utf8

_LOADING = Keywords(LoadOptions)
_FILE_OPTIONS = ("mmproj", "draft_model", "download_dir", "cache_dir")


class Model(Generation, Facts):
    """An open model, as `load` gives it. Any number of threads and tasks may use it at once."""

    __module__ = "kcpp"  # as pickles name it

    def __init__(self, source: Source, **options: Unpack[LoadOptions]) -> None:
        with in_callers_words(options):
            self._open(lasting(source), _LOADING.checked(options))

    def _open(self, source: str, options: dict[str, Any]) -> None:
        on_progress = options.pop("on_progress", None)
        loras, vectors = (with_scales(options.pop(name, [])) for name in ("lora", "control_vectors"))
        options |= {name: lasting(options[name], name) for name in _FILE_OPTIONS if name in options}
        template = checked_template(options.get("chat_template", ""))
        fetching = Fetching(on_progress, options.get("download_dir"), bool(options.get("no_certify")))
        opened = open_model(source, load_settings(options), fetching, options.get("forced_version", 0))
        self._engine = Engine(opened.name, opened.native)
        self._engine.lifetime.end_with(self)
        self._source, self._options, self._file = source, options, opened.file
        self._asker = Asker(opened.name, self._engine, opened.native.info, template)
        self._adapters = LoadedAdapters(self._engine, opened.path, fetching)
        try:
            self._special_tokens = special_tokens_of(opened.native.special_tokens())
            for file, scale in loras:
                self._adapters.load("lora", file, None, scale)
            for file, scale in vectors:
                self._adapters.load("control_vector", file, None, scale)
        except BaseException:
            self.close()
            raise
        self._adapters.fetching = dataclasses.replace(fetching, on_progress=None)

    @suggesting
    def score(self, text: Prompt, *, context: Prompt = "") -> Score:
        """How likely the text is after the context. A first token with nothing before it is not scored."""
        given, before = text_or_tokens(text, "text"), text_or_tokens(context, "context")
        with in_callers_words():
            with self._engine.native() as native:
                is_first = before == "" and isinstance(given, str)
                opening = native.tokenize(before, as_prompt=True) if isinstance(before, str) and before else before
                scored = native.tokenize(given, as_prompt=is_first) if isinstance(given, str) else given
            tokens, first = [*map(int, opening), *scored], max(len(opening), 1)
            if len(tokens) <= first:
                raise RequestError("has no token to score: a first token with nothing before it has no score", "text")
            request = self._asker.request(
                tokens, {"max_tokens": 0, "echo": True, "logprobs": True, "exact_cache": True}
            )
            scores = self._asker.read(dataclasses.replace(request, score_from=first)).logprobs
        return Score(scores[first - len(tokens) :])

    @suggesting
    def tokenize(self, text: str | bytes, *, add_bos: bool = False, special: bool = True) -> list[int]:
        """`add_bos` opens it as a prompt would be. With `special`, a control token's name becomes that token."""
        if not isinstance(text, str | bytes):
            raise RequestError(f"should be a string, not {type(text).__name__}", "text")
        with self._engine.native() as native:
            return native.tokenize_bytes(utf8(text) if isinstance(text, str) else text, bool(add_bos), special)

    @suggesting
    def detokenize(self, tokens: Tokens, *, special: bool = False) -> str:
        """Control tokens show only with `special`."""
        return self.detokenize_bytes(tokens, special=special).decode(errors="replace")

    @suggesting
    def detokenize_bytes(self, tokens: Tokens, *, special: bool = False) -> bytes:
        """As `detokenize`, for tokens that may end inside a character."""
        with self._engine.native() as native:
            return native.detokenize_bytes(token_list(tokens, "tokens"), bool(special))

    def token_bytes(self, token: Integer) -> bytes:
        """What one token stands for in the middle of a text."""
        (token,) = token_list([token], "token")
        if not 0 <= token < self.vocabulary_size:
            raise RequestError(f"should be from 0 to {self.vocabulary_size - 1}, not {token}", "token")
        with self._engine.native() as native:
            return native.spelling(token)

    def render_chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> str:
        """The prompt that `chat` would read."""
        with in_callers_words(options), self._engine.native() as native:
            return native.render_chat(self._asker.chat_prompt(messages, options))

    def tokenize_chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> list[int]:
        """That prompt's tokens, however many."""
        with in_callers_words(options), self._engine.native() as native:
            return native.tokenize_chat(self._asker.chat_prompt(messages, options))

    @property
    def adapters(self) -> list[Adapter]:
        """The LoRAs and control vectors that are loaded."""
        return self._adapters.listed()

    @suggesting
    def load_lora(self, source: Source, *, name: str | None = None, scale: float = 1.0) -> Adapter:
        """Calls get it at `scale` unless they choose. The name defaults to the file's."""
        with in_callers_words():
            return self._adapters.load("lora", source, name, scale)

    @suggesting
    def load_control_vector(
        self, source: Source, *, name: str | None = None, scale: float = 1.0, layers: tuple[int, int] | None = None
    ) -> Adapter:
        """As `load_lora`. `layers` are the first and the last that it applies to."""
        with in_callers_words():
            return self._adapters.load("control_vector", source, name, scale, layers)

    def unload_adapter(self, name: str) -> None:
        """Replies that are using it finish with it."""
        self._adapters.unload(name)

    @suggesting
    def stepper(self, *, lora: AdapterChoice | None = None, control_vectors: AdapterChoice | None = None) -> Stepper:
        """A new, empty one, which computes with these adapters."""
        chosen = {"lora": lora, "control_vectors": control_vectors}
        with self._engine.lifetime.use():
            return Stepper(self._asker, {name: each for name, each in chosen.items() if each is not None}, self)

    @overload
    def save_state(self, path: None = None) -> bytes: ...
    @overload
    def save_state(self, path: Source) -> None: ...
    def save_state(self, path: Source | None = None) -> bytes | None:
        """The conversation that was used last, as bytes or into a file."""
        return states.save(self._asker, None, path)

    def load_state(self, state: bytes | Source) -> None:
        """Puts it into the cache, so that a prompt that starts with it is not read again. Raises StateError."""
        states.load(self._asker, state, {})

    @property
    def closed(self) -> bool:
        return self._engine.lifetime.closed

    def close(self) -> None:
        """Ends running replies and frees the model. Any thread may call this, any number of times."""
        self._engine.lifetime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kcpp.Model {self.name!r}{', closed' if self.closed else ''}>"

    def __getstate__(self) -> dict[str, Any]:
        adapters = [[each.kind, str(each.path), each.name, each.scale, each.layers] for each in self.adapters]
        return {"source": self._source, "options": self._options, "adapters": adapters}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        Model.__init__(self, state["source"], **state["options"])
        for adapter in state["adapters"]:
            self._adapters.load(*adapter)


def load(source: Source, **options: Unpack[LoadOptions]) -> Model:
    """Opens a model file, a safetensors folder, a URL or hf:OWNER/REPO[/FILE|:QUANT]. Raises ModelError."""
    return Model(source, **options)
