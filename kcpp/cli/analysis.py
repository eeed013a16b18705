"""--analyze and --listdevices."""

import asyncio
import json
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from kcpp._errors import EngineError, ModelError, RequestError
from kcpp.cli.loader import ModelLoader, find_model
from kcpp.cli.options import Options
from kcpp.cli.reporter import Reporter
from kcpp.cli.side_models import embedder_settings, find_embedders
from kcpp.cli.wording import counted, parameter_count, size
from kcpp.engine import machine
from kcpp.engine.inquiries import estimate_memory, inquire, list_devices
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.memory_use import MemoryEstimate, PlaceUse
from kcpp.models import FileKind, GgufFile, LongList, inspect_gguf

_LONGEST_VALUE = 100


def describe_devices(settings: LoadSettings) -> str:
    devices = asyncio.run(inquire(list_devices, settings.rpc_hosts))
    lines = [f"{each.name:<8} {each.description}: {size(each.free)} free of {size(each.total)}" for each in devices]
    no_gpu = [] if devices else ["This build found no GPU that it can use."]
    return "\n".join([*lines, f"CPU      {size(machine.available_memory())} of RAM free", *no_gpu])


def describe_file(options: Options, reporter: Reporter) -> str:
    file = inspect_gguf(find_model(options, reporter.fetching).path)
    memory = _memory(options, reporter) if file.kind is FileKind.TEXT_MODEL else ()
    return "\n".join([*_summary(file), *memory, *_contents(file)])


def estimate_for(options: Options, reporter: Reporter) -> MemoryEstimate:
    """Of all that the flags would load. Like a start, it first fetches and converts what they name."""
    plan = ModelLoader(options, reporter).plan(options, reporter.fetching)
    assert plan
    settings = plan.load_settings
    embedders = [(path, embedder_settings(options, key)) for key, path in find_embedders(options, reporter).items()]
    try:
        return asyncio.run(inquire(estimate_memory, plan.path, settings, embedders))
    except RequestError as error:
        raise options.given.blame(error, LoadSettings) from None


def _summary(file: GgufFile) -> Iterator[str]:
    parts = f" in {file.parts} parts" if file.parts > 1 else ""
    yield f"File     {file.path}: GGUF version {file.version}, {size(file.size)}{parts}"
    yield f"Kind     {file.kind.description[0].upper()}{file.kind.description[1:]}. {file.kind.next_step}"
    facts = [_plain(file.architecture)] if file.architecture else []
    if weights := sum(math.prod(tensor.shape) for tensor in file.tensors):
        facts.append(f"{parameter_count(weights)} parameters")
    if isinstance(layers := file.setting("block_count"), int):
        facts.append(counted(layers, "layer"))
    if file.setting("expert_count"):
        facts.append(f"{_shown(file.setting('expert_used_count'))} of {_shown(file.setting('expert_count'))} experts")
    if isinstance(context := file.setting("context_length"), int):
        facts.append(f"trained on {counted(context, 'token')}")
    if facts:
        yield f"Model    {', '.join(facts)}"
    if isinstance(tokens := file.metadata.get("tokenizer.ggml.tokens"), LongList):
        has_template = "tokenizer.chat_template" in file.metadata
        yield f"Text     {counted(tokens.length, 'token')}, {'a' if has_template else 'no'} chat template"
    by_type: Counter[str] = Counter()
    for tensor in file.tensors:
        by_type[tensor.type_name] += tensor.size
    if by_type:
        yield f"Weights  {', '.join(f'{size(amount)} of {name}' for name, amount in by_type.most_common())}"


def _memory(options: Options, reporter: Reporter) -> Iterator[str]:
    try:
        estimate = estimate_for(options, reporter)
    except (ModelError, EngineError) as error:
        yield f"Note     It would not load: {error}"
        return
    on_gpu = f"; {estimate.gpu_layers} of {estimate.layers} layers on the GPU" if estimate.gpu_layers else ""
    yield f"Context  {estimate.context_size:,} tokens a conversation, {estimate.pool_size:,} in all{on_gpu}"
    yield from (f"Memory   {_describe_place(place)}" for place in estimate.places)
    if estimate.problem:
        yield f"Note     It would not load: {estimate.problem}"


def _describe_place(place: PlaceUse) -> str:
    amounts = {"weights": place.weights, "context": place.context, "work": place.compute}
    amounts |= {"other models": place.companions} if place.companions else {}
    shares = ", ".join(f"{name} {size(amount)}" for name, amount in amounts.items())
    free = f" of {size(place.available)} free" if place.available else ""
    return f"{place.name}: {size(place.total)}{free} ({shares})"


def _contents(file: GgufFile) -> Iterator[str]:
    yield "\nMetadata"
    yield from (f"  {_plain(key)} = {_shown(value)}" for key, value in file.metadata.items())
    yield "\nTensors"
    width = max((len(tensor.name) for tensor in file.tensors), default=0)
    for tensor in file.tensors:
        yield f"  {_plain(tensor.name):<{width}}  {tensor.type_name:<7}  {' x '.join(map(str, tensor.shape))}"


def _shown(value: Any) -> str:
    if isinstance(value, LongList):
        rest = [f"... {value.length:,} in all"] if value.length > len(value.start) else []
        return f"[{', '.join([*map(_shown, value.start), *rest])}]"
    if isinstance(value, str):
        rest_of_text = f" ... {len(value):,} characters in all" if len(value) > _LONGEST_VALUE else ""
        return f'"{_plain(value[:_LONGEST_VALUE])}"{rest_of_text}'
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)


def _plain(text: str) -> str:
    """A file must not get to send control codes to the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
