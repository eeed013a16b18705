"""llama-cpp-python's arguments as the library's keywords."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import urlsplit
from urllib.request import url2pathname

from kcpp._errors import ContextLengthError, ModelError, RequestError
from kcpp.compat._companions import LlamaDiskCache, LlamaGrammar, LlamaPromptLookupDecoding, LlamaRAMCache

_CACHE_TYPES = {0: "f32", 1: "f16", 2: "q4_0", 3: "q4_1", 6: "q5_0", 7: "q5_1", 8: "q8_0", 20: "iq4_nl", 30: "bf16"}
# Each argument's keyword, and that keyword's value for each number. None leaves it to the engine.
_NUMBERED: dict[str, tuple[str, Mapping[Any, str | None]]] = {
    "split_mode": ("split_mode", {0: "none", 1: None, 2: "row", 3: "tensor"}),
    "rope_scaling_type": ("rope_scaling", {None: None, -1: None, 0: "none", 1: "linear", 2: "yarn"}),
    "numa": ("numa", {0: None, 1: "distribute", 2: "isolate", 3: "numactl"}),
    "type_k": ("key_cache_type", {None: None, **_CACHE_TYPES}),
    "type_v": ("value_cache_type", {None: None, **_CACHE_TYPES}),
}
_POOLINGS = {-1: "auto", 0: "none", 1: "mean", 2: "cls", 3: "last"}
_ATTENTIONS = {-1: "auto", 0: "causal", 1: "non-causal"}
# Each argument's keyword, and the default at which it is left to the engine.
_RENAMED: dict[str, tuple[str, Any]] = {
    "main_gpu": ("main_gpu", 0),
    "tensor_split": ("tensor_split", None),
    "vocab_only": ("vocabulary_only", False),
    "use_mlock": ("use_mlock", False),
    "kv_overrides": ("metadata_overrides", None),
    "n_threads": ("threads", None),
    "n_threads_batch": ("batch_threads", None),
    "rope_freq_base": ("rope_freq_base", 0),
    "rope_freq_scale": ("rope_freq_scale", 0),
    "yarn_ext_factor": ("yarn_extrapolation", -1),
    "yarn_attn_factor": ("yarn_attention", 1),
    "yarn_beta_fast": ("yarn_beta_fast", 32),
    "yarn_beta_slow": ("yarn_beta_slow", 1),
    "yarn_orig_ctx": ("yarn_original_context", 0),
    "swa_full": ("full_window_cache", None),
}
_SAMPLING = {
    "temp": "temperature",
    "repeat_penalty": "repetition_penalty",
    "present_penalty": "presence_penalty",
    "tfs_z": "tfs",
    "mirostat_mode": "mirostat",
    "dry_seq_breakers": "dry_sequence_breakers",
    "use_infill": "infill_sampler",
    "logits_processor": "logits_processors",
}
_SAME = (
    *("temperature", "top_k", "top_p", "min_p", "typical_p", "frequency_penalty", "presence_penalty"),
    *("mirostat_tau", "mirostat_eta", "stopping_criteria", "logit_bias"),
)
_LLAMA_CPP_ORDER = [6, 0, 3, 4, 2, 5]
_USUAL_BATCH, _LEAST_BATCH = 512, 16
# For errors: the argument that each keyword came from.
_ARGUMENTS = {
    **{keyword: name for name, (keyword, _) in (_NUMBERED | _RENAMED).items()},
    **{keyword: name for name, keyword in _SAMPLING.items() if keyword not in _SAME},
    "context_size": "n_ctx",
    "batch_size": "n_batch",
    "micro_batch_size": "n_ubatch",
    "gpu_layers": "n_gpu_layers",
    "lora": "active_loras",
}


class MoreSampling(TypedDict, total=False):
    """The keywords that JamePeng's fork adds."""

    penalty_last_n: int
    present_penalty: float
    min_keep: int
    top_n_sigma: float
    dynatemp_range: float
    dynatemp_exponent: float
    xtc_threshold: float
    xtc_probability: float
    dry_multiplier: float
    dry_base: float
    dry_allowed_length: int
    dry_penalty_last_n: int
    dry_seq_breakers: list[str]
    adaptive_target: float
    adaptive_decay: float
    use_infill: bool
    active_loras: list[dict[str, Any]] | None


@contextlib.contextmanager
def as_value_errors() -> Iterator[None]:
    try:
        yield
    except ContextLengthError as error:
        raise ValueError(f"Requested tokens ({error.tokens}) exceed context window: {error}") from error
    except RequestError as error:
        argument = _ARGUMENTS.get(error.field or "")
        raise ValueError(f"{argument}: {error.problem}" if argument else str(error)) from error
    except ModelError as error:
        raise ValueError(str(error)) from error


def _chosen(choices: Mapping[Any, str | None], given: Mapping[str, Any], name: str) -> Any:
    if given[name] not in choices:
        raise ValueError(f"{name}={given[name]!r} is not supported. These are: {', '.join(map(repr, choices))}.")
    return choices[given[name]]


def _gpu_layers(given: Mapping[str, Any]) -> Any:
    return "all" if given["n_gpu_layers"] == -1 else given["n_gpu_layers"]


def load_options(given: Mapping[str, Any]) -> dict[str, Any]:
    if given["lora_base"] is not None:
        raise ValueError("lora_base is not supported: a LoRA is applied to the model as it is.")
    options = {keyword: _chosen(choices, given, name) for name, (keyword, choices) in _NUMBERED.items()}
    options |= {keyword: given[name] for name, (keyword, default) in _RENAMED.items() if given[name] != default}
    projector = getattr(given["chat_handler"], "clip_model_path", None)
    if given["chat_handler"] is not None and projector is None and not callable(given["chat_handler"]):
        raise ValueError("chat_handler should be a function, or an MTMDChatHandler.")
    if isinstance(lookup := given["draft_model"], LlamaPromptLookupDecoding):
        options["draft_amount"] = lookup.num_pred_tokens
    return options | {
        "batch_size": None if given["n_batch"] == _USUAL_BATCH else max(given["n_batch"], _LEAST_BATCH),
        "micro_batch_size": max(given["n_ubatch"], _LEAST_BATCH) if given["n_ubatch"] < given["n_batch"] else None,
        "gpu_layers": _gpu_layers(given),
        "no_mmap": not given["use_mmap"],
        "cache_in_ram": not given["offload_kqv"],
        "no_op_offload": given["op_offload"] is False,
        "mmproj": projector,
        "no_mmproj": projector is None,
        "exact_cache": True,
        "no_draft": given["draft_model"] is None,  # drafts would let a near-tie fall differently from run to run
    }


def embedder_options(given: Mapping[str, Any], file_names_a_pooling: bool) -> dict[str, Any]:
    if given["lora_path"]:
        raise ValueError("lora_path is not supported with embedding=True.")
    pooling = _chosen(_POOLINGS, given, "pooling_type")
    return {
        "context_size": given["n_ctx"],
        "pooling": "none" if pooling == "auto" and not file_names_a_pooling else pooling,
        "attention": _chosen(_ATTENTIONS, given, "attention_type"),
        "threads": given["n_threads"],
        "gpu_layers": _gpu_layers(given),
    }


def cache_options(cache: object) -> dict[str, Any]:
    match cache:
        case None:
            return {}
        case LlamaRAMCache():
            return {"cache_ram": cache.capacity_bytes >> 20}
        case LlamaDiskCache():
            return {"cache_dir": cache.cache_dir, "cache_disk": cache.capacity_bytes >> 20}
    raise ValueError("Only this package's LlamaRAMCache and LlamaDiskCache are supported: the engine does the caching.")


def sampling_options(
    given: Mapping[str, Any], more: Mapping[str, Any], window: int, context_size: int
) -> dict[str, Any]:
    """`given` are a method's arguments by name, and `window` is `last_n_tokens_size`."""
    if unknown := sorted(more.keys() - MoreSampling.__annotations__.keys()):
        raise TypeError(f"The argument {unknown[0]!r} is not supported.")
    if given.get("penalize_nl") is False:
        raise ValueError("penalize_nl=False is not supported.")
    named = {name: value for name, value in given.items() if name in _SAME or name in _SAMPLING} | dict(more)
    options = {_SAMPLING.get(name, name): value for name, value in named.items() if name != "active_loras"}
    window, dry_window = options.pop("penalty_last_n", window), options.get("dry_penalty_last_n", 0)
    options |= {"repetition_penalty_range": context_size if window < 0 else window, "sampler_order": _LLAMA_CPP_ORDER}
    if window == 0:
        options |= {"repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
    if dry_window == 0:
        options["dry_multiplier"] = 0
    if (options["temperature"] or 0) < 0:  # there, the model's own distribution
        options |= {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0, "typical_p": 1, "tfs": 1, "mirostat": 0}
    if (grammar := given["grammar"]) is not None:
        options["grammar"] = grammar._grammar if isinstance(grammar, LlamaGrammar) else grammar
    return {"xtc_threshold": 0.1, **options}


def chat_options(given: Mapping[str, Any]) -> dict[str, Any]:
    functions = [{"type": "function", "function": each} for each in given["functions"] or ()]
    choice = given["tool_choice"] or given["function_call"]
    options = {
        "tools": [*(given["tools"] or ()), *functions] or None,
        "tool_choice": choice,
        "continue_assistant_turn": False,
        "encapsulate_thinking": choice not in (None, "auto", "none"),  # or text could come before a forced call
        "logprobs": given["logprobs"],
        "top_logprobs": given["top_logprobs"] if given["logprobs"] else None,
    }
    match given["response_format"]:
        case None | {"type": "text"}:
            return options
        case {"type": "json_object", "schema": schema} | {"type": "json_schema", "json_schema": {"schema": schema}}:
            return options | {"json_schema": json.loads(schema) if isinstance(schema, str) else schema}
        case {"type": "json_object"}:
            return options | {"json_schema": {"type": "object"}}
    raise ValueError(f"response_format {given['response_format']!r} is not supported.")


def with_local_files(message: Any) -> Any:
    if not isinstance(message, Mapping) or not isinstance(message.get("content"), list):
        return message
    return {**message, "content": list(map(_local_file, message["content"]))}


def _local_file(part: Any) -> Any:
    match part:
        case {"image_url": {"url": str(url)} | str(url)} if url.startswith("file:"):
            return Path(url2pathname(urlsplit(url).path))
    return part
