"""The part of `Llama` that writes text."""

import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from kcpp._library.kinds import LogitsProcessor, StoppingCriterion
from kcpp._library.results import Chunk, Reply
from kcpp._library.streams import Stream
from kcpp.compat import _results
from kcpp.compat._arguments import MoreSampling, as_value_errors, chat_options, with_local_files
from kcpp.compat._chat_formats import chat_format_options
from kcpp.compat._companions import LlamaGrammar
from kcpp.compat._context import Context
from kcpp.compat._respelling import Respeller


class Completions(Context):
    model_path: str
    verbose: bool
    spm_infill: bool
    n_keep: int | None
    chat_format: str | None
    chat_handler: Any

    def create_completion(
        self,
        prompt: str | list[int],
        suffix: str | None = None,
        max_tokens: int | None = 16,
        temperature: float = 0.8,
        top_p: float = 0.95,
        min_p: float = 0.05,
        typical_p: float = 1.0,
        logprobs: int | None = None,
        echo: bool = False,
        stop: str | list[str] | None = None,
        frequency_penalty: float = 0.0,
        presence_penalty: float = 0.0,
        repeat_penalty: float = 1.0,
        top_k: int = 40,
        stream: bool = False,
        seed: int | None = None,
        tfs_z: float = 1.0,
        mirostat_mode: int = 0,
        mirostat_tau: float = 5.0,
        mirostat_eta: float = 0.1,
        model: str | None = None,
        stopping_criteria: StoppingCriterion | None = None,
        logits_processor: LogitsProcessor | None = None,
        grammar: LlamaGrammar | None = None,
        logit_bias: dict[int, float] | None = None,
        **more: Unpack[MoreSampling],
    ) -> Any:
        """A dict, or with `stream` an iterator of them."""
        options: dict[str, Any] = self._writing(locals(), more) | {"echo": echo, "n_keep": self.n_keep}
        options |= {"logprobs": logprobs is not None, "top_logprobs": int(logprobs or 0)}
        tokens = self.tokenize(prompt.encode(), special=True) if isinstance(prompt, str) else list(prompt)
        if suffix:
            options |= {"suffix": suffix, "suffix_first": self.spm_infill}
        tokens = tokens or [self.token_eos() if self.token_bos() < 0 else self.token_bos()]
        given = prompt if isinstance(prompt, str) and prompt and not self._own_tokenizer else tokens
        offset, name = len(prompt) if isinstance(prompt, str) and not echo else 0, model or self.model_path

        def start() -> Stream:
            return self._model.stream(given, **options)

        if stream:
            return _results.completion_chunks(self._chunks(start, tokens, options), name, offset)
        return _results.completion(self._reply(start, tokens, options), name, offset)

    __call__ = create_completion

    def create_chat_completion(
        self,
        messages: Sequence[Mapping[str, Any]],
        functions: Sequence[Mapping[str, Any]] | None = None,
        function_call: str | Mapping[str, Any] | None = None,
        tools: Sequence[Mapping[str, Any]] | None = None,
        tool_choice: str | Mapping[str, Any] | None = None,
        temperature: float = 0.2,
        top_p: float = 0.95,
        top_k: int = 40,
        min_p: float = 0.05,
        typical_p: float = 1.0,
        stream: bool = False,
        stop: str | list[str] | None = None,
        seed: int | None = None,
        response_format: Mapping[str, Any] | None = None,
        max_tokens: int | None = None,
        presence_penalty: float = 0.0,
        frequency_penalty: float = 0.0,
        repeat_penalty: float = 1.0,
        tfs_z: float = 1.0,
        mirostat_mode: int = 0,
        mirostat_tau: float = 5.0,
        mirostat_eta: float = 0.1,
        model: str | None = None,
        logits_processor: LogitsProcessor | None = None,
        grammar: LlamaGrammar | None = None,
        logit_bias: dict[int, float] | None = None,
        logprobs: bool | None = None,
        top_logprobs: int | None = None,
        **more: Unpack[MoreSampling],
    ) -> Any:
        """A dict, or with `stream` an iterator of them."""
        given = {name: value for name, value in locals().items() if name not in ("self", "more")}
        if callable(self.chat_handler) and not hasattr(self.chat_handler, "clip_model_path"):
            return self.chat_handler(llama=self, **given, **more)
        start, tokens, options = self._chat(given, more)
        if stream:
            return _results.chat_chunks(self._chunks(start, tokens, options), model or self.model_path)
        return _results.chat_completion(self._reply(start, tokens, options), model or self.model_path)

    def create_chat_completion_openai_v1(self, *args: Any, **kwargs: Any) -> Any:
        """As `create_chat_completion`, in the classes of the `openai` package, which must be installed."""
        types = importlib.import_module("openai.types.chat")
        result = self.create_chat_completion(*args, **kwargs)
        if isinstance(result, dict):
            return types.ChatCompletion.model_validate(_without_abort(result))
        return (types.ChatCompletionChunk.model_validate(_without_abort(chunk)) for chunk in result)

    def _chat(
        self, given: Mapping[str, Any], more: Mapping[str, Any]
    ) -> tuple[Callable[[], Stream], list[int], dict[str, Any]]:
        messages = list(map(with_local_files, given["messages"]))
        rendering, turn_ends = chat_format_options(self.chat_format)
        options: dict[str, Any] = self._writing(given, more) | chat_options(given) | rendering
        options["stop"] += turn_ends
        with as_value_errors():
            if not self._own_tokenizer:
                tokens = self._model.tokenize_chat(messages, **options)
                return lambda: self._model.stream_chat(messages, **options), tokens, options
            if options["tools"]:
                raise ValueError("Tools are not supported with a custom tokenizer.")
            text = self._model.render_chat(messages, **options).encode()
        opening = self._vocabulary.token_bytes(self.token_bos()) if self.token_bos() >= 0 else None
        tokens = self.tokenize(text, add_bos=not (opening and text.startswith(opening)), special=True)
        for name in ("tools", "tool_choice", "continue_assistant_turn", "encapsulate_thinking", *rendering):
            del options[name]
        return lambda: self._model.stream(tokens, **options), tokens, options

    def _writing(self, given: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
        stop, limit = given["stop"], given["max_tokens"]
        return self._sampling(given, more) | {
            "stop": [stop] if isinstance(stop, str) else list(stop or ()),
            "max_tokens": limit if limit and limit > 0 else None,
            "context_overflow": "error" if self.n_keep is None else "trim",
            "lora": self._loras_for(more),
        }

    def _respeller(self, prompt: list[int], options: Mapping[str, Any]) -> Respeller | None:
        own = self._own_tokenizer
        return Respeller(own, prompt, options["stop"], options.get("echo", False)) if own else None

    def _reply(self, start: Callable[[], Stream], prompt: list[int], options: Mapping[str, Any]) -> Reply:
        with as_value_errors():
            reply = start().reply()
        if reply.tokens and reply.tokens[-1] in self._vocabulary.special_tokens.ends:
            reply = replace(reply, tokens=reply.tokens[:-1])
        self._become([*prompt, *reply.tokens])
        self._report(reply)
        respell = self._respeller(prompt, options)
        return respell(reply) if respell else reply

    def _chunks(self, start: Callable[[], Stream], prompt: list[int], options: Mapping[str, Any]) -> Iterator[Chunk]:
        respell = self._respeller(prompt, options)
        with as_value_errors():
            stream = start()
        self._become(prompt)
        for chunk in stream:
            self._tokens += [token for token in chunk.tokens if token not in self._vocabulary.special_tokens.ends]
            self._report(chunk)
            yield respell(chunk) if respell else chunk

    def _report(self, part: Reply | Chunk) -> None:
        if self.verbose and not self._arguments["no_perf"] and (usage := part.usage):
            read = f"reused {usage.reused_tokens} tokens, read {usage.read_tokens} at {usage.reading_speed:.0f}/s"
            print(f"kcpp: {read}, wrote {usage.generated_tokens} at {usage.writing_speed:.1f}/s", file=sys.stderr)


def _without_abort(result: _results.Json) -> _results.Json:
    """OpenAI has no such reason."""
    if result["choices"][0]["finish_reason"] == "abort":
        result["choices"][0]["finish_reason"] = "stop"
    return result
