"""`Llama` itself: opening, closing, LoRAs and embeddings."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from kcpp._errors import ClosedError
from kcpp._library.embedder import Embedder, load_embedder
from kcpp._library.kinds import Source
from kcpp._library.model import Model, load
from kcpp.compat import _results
from kcpp.compat._arguments import as_value_errors, cache_options, embedder_options, load_options
from kcpp.compat._chat_formats import chat_format_options
from kcpp.compat._companions import BaseLlamaTokenizer, LlamaDiskCache, LlamaRAMCache
from kcpp.compat._completions import Completions
from kcpp.compat._context import LLAMA_DEFAULT_SEED

_PART_OF_A_MODEL = re.compile(r"-of-\d+\.gguf$")
_POOLING_NUMBERS = {"none": 0, "mean": 1, "cls": 2, "last": 3, "rank": 4}
_FIRST_LORA = "lora_path"
_SETTABLE = ("verbose", "spm_infill", "chat_format", "n_keep", "last_n_tokens_size")


class Llama(Completions):
    """llama-cpp-python's class of that name, on kcpp's engine."""

    __module__ = "kcpp.compat"  # as pickles name it

    def __init__(
        self,
        model_path: Source,
        *,
        n_gpu_layers: int | Literal["all"] = 0,
        split_mode: int = 1,
        main_gpu: int = 0,
        tensor_split: list[float] | None = None,
        vocab_only: bool = False,
        use_mmap: bool = True,
        use_mlock: bool = False,
        kv_overrides: dict[str, bool | int | float | str] | None = None,
        seed: int = LLAMA_DEFAULT_SEED,
        n_ctx: int = 512,
        n_keep: int | None = None,
        n_batch: int = 512,
        n_ubatch: int = 512,
        n_threads: int | None = None,
        n_threads_batch: int | None = None,
        rope_scaling_type: int | None = -1,
        pooling_type: int = -1,
        attention_type: int = -1,
        rope_freq_base: float = 0.0,
        rope_freq_scale: float = 0.0,
        yarn_ext_factor: float = -1.0,
        yarn_attn_factor: float = 1.0,
        yarn_beta_fast: float = 32.0,
        yarn_beta_slow: float = 1.0,
        yarn_orig_ctx: int = 0,
        logits_all: bool = False,
        embedding: bool = False,
        offload_kqv: bool = True,
        flash_attn: bool = False,
        op_offload: bool | None = None,
        swa_full: bool | None = None,
        no_perf: bool = False,
        last_n_tokens_size: int = 64,
        lora_base: str | None = None,
        lora_scale: float = 1.0,
        lora_path: Source | None = None,
        numa: bool | int = False,
        chat_format: str | None = None,
        chat_handler: Any = None,
        draft_model: Any = None,
        tokenizer: BaseLlamaTokenizer | None = None,
        type_k: int | None = None,
        type_v: int | None = None,
        spm_infill: bool = False,
        verbose: bool = True,
    ) -> None:
        self._arguments = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__()
        chat_format_options(chat_format)
        self.model_path, self.verbose, self.spm_infill = os.fspath(model_path), verbose, spm_infill
        self.chat_format, self.chat_handler, self.draft_model = chat_format, chat_handler, draft_model
        self.n_keep, self.n_batch, self.last_n_tokens_size = n_keep, n_batch, last_n_tokens_size
        self.lora_path, self.lora_scale, self.kv_overrides = lora_path, lora_scale, kv_overrides
        self.tensor_split, self.numa = tensor_split, numa
        self.cache: LlamaRAMCache | LlamaDiskCache | None = None
        self._own_tokenizer = tokenizer
        self.set_seed(seed)
        self._options, self._loras = load_options(self._arguments), {_FIRST_LORA: lora_scale} if lora_path else {}
        self._lora_files: dict[str, Source] = {_FIRST_LORA: lora_path} if lora_path else {}
        self._text_model: Model | None = None
        self._embedder: Embedder | None = None
        with as_value_errors():
            self._vocabulary = load(model_path, vocabulary_only=True, metadata_overrides=kv_overrides)
            self._context_size = n_ctx or self._vocabulary.trained_context
            if embedding and not vocab_only:
                has_pooling = f"{self._vocabulary.architecture}.pooling_type" in self._vocabulary.metadata
                self._embedder = load_embedder(model_path, **embedder_options(self._arguments, has_pooling))
            elif not vocab_only:
                self._context_size = self._model.context_size
        self.metadata = {
            key: _as_text(value) for key, value in self._vocabulary.metadata.items() if not isinstance(value, tuple)
        }

    @classmethod
    def from_pretrained(
        cls,
        repo_id: str,
        filename: str | None,
        additional_files: Sequence[str] | None = None,
        local_dir: Source | None = None,
        local_dir_use_symlinks: bool | Literal["auto"] = "auto",
        cache_dir: Source | None = None,
        **kwargs: Any,
    ) -> Self:
        """`filename` may be a pattern. All parts of a split model are fetched."""
        if others := [name for name in additional_files or () if not _PART_OF_A_MODEL.search(name)]:
            raise ValueError(f"additional_files is supported only for a split model's parts, not for {others[0]!r}.")
        if local_dir_use_symlinks is True:
            raise ValueError("local_dir_use_symlinks=True is not supported.")
        source = f"hf:{repo_id}/{filename}" if filename else f"hf:{repo_id}"
        with as_value_errors(), load(source, vocabulary_only=True, download_dir=local_dir or cache_dir) as fetched:
            return cls(str(fetched.path), **kwargs)

    @property
    def _model(self) -> Model:
        """With `embedding`, it is loaded when it is first needed."""
        if self._vocabulary.closed:
            raise ClosedError(f"{self._vocabulary.name} is closed.")
        if self._text_model is None:
            options: dict[str, Any] = self._options | cache_options(self.cache) | {"context_size": self._context_size}
            model = load(self._vocabulary.path, **options)
            for name, file in self._lora_files.items():
                model.load_lora(file, name=name, scale=0)
            self._text_model = model
        return self._text_model

    @property
    def n_threads(self) -> int:
        return self._model.threads

    @property
    def n_threads_batch(self) -> int:
        return self._arguments["n_threads_batch"] or self.n_threads

    def set_cache(self, cache: LlamaRAMCache | LlamaDiskCache | None) -> None:
        """The model is loaded again, with that size and place for the engine's cache."""
        if cache_options(cache) != cache_options(self.cache) and self._text_model:
            self._text_model.close()
            self._text_model = self._stepper = None
        self.cache = cache

    def abort(self) -> None:
        """From another thread. The reply ends with its text so far, and the reason `abort`."""
        if self._text_model:
            self._text_model.abort()

    def load_lora(self, name: str, path: Source) -> None:
        """It applies to the calls that name it in `active_loras`."""
        with as_value_errors():
            self._lora_files[name] = self._model.load_lora(path, name=name, scale=0).path

    def unload_lora(self, name: str) -> None:
        with as_value_errors():
            self._model.unload_adapter(name)
        del self._lora_files[name]
        if self._loras.pop(name, None) is not None:
            self._stepper, self._rows = None, []

    def list_loras(self) -> list[str]:
        return list(self._lora_files)

    def pooling_type(self) -> int:
        return _POOLING_NUMBERS[self._embedder.pooling] if self._embedder else 0

    def embed(
        self, input: str | list[str], normalize: bool = False, truncate: bool = True, return_count: bool = False
    ) -> Any:
        """A list of floats for each text, or without pooling a list of them for each token."""
        if not (embedder := self._embedder):
            raise RuntimeError("Embedding needs a Llama that was created with embedding=True.")
        texts, norm = [input] if isinstance(input, str) else input, 2 if normalize else None
        with as_value_errors():
            if embedder.pooling == "none":
                vectors = [embedder.embed_tokens(text, norm=norm, truncate=truncate).tolist() for text in texts]
            else:
                vectors = embedder.embed(texts, norm=norm, truncate=truncate).tolist()
        result = vectors[0] if isinstance(input, str) else vectors
        if not return_count:
            return result
        return result, sum(min(embedder.count_tokens(text), embedder.context_size) for text in texts)

    def create_embedding(self, input: str | list[str], model: str | None = None) -> dict[str, Any]:
        vectors, tokens = self.embed([input] if isinstance(input, str) else input, return_count=True)
        return _results.embeddings(vectors, model or self.model_path, tokens)

    def close(self) -> None:
        for opened in (self._vocabulary, self._text_model, self._embedder):
            if opened:
                opened.close()

    def __getstate__(self) -> dict[str, Any]:
        changed = {name: getattr(self, name) for name in _SETTABLE}
        return self._arguments | changed | {"seed": self._seed}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        Llama.__init__(self, **state)


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:f}" if isinstance(value, float) else str(value)
