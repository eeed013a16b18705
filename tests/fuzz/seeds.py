"""Sound inputs for each parser to start from. An input's parts stand between SEPARATOR."""

import json
import struct
import tempfile
from pathlib import Path

from tests.otherarch import old_files as old
from tests.otherarch.checkpoints import write_checkpoint
from tests.promises.samples import STORED
from tests.stories import samples
from tests.support.conversations import WEATHER, WEATHER_TOOL, calling, said

SEPARATOR = b"\x1e"
CHECKPOINT_FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
CONFIG_KINDS = ("kcpps", "launcher.json", "bans.txt", "bans.json", "jsondb")


def _joined(*parts):
    def as_bytes(part):
        return part if isinstance(part, bytes) else (part if isinstance(part, str) else json.dumps(part)).encode()

    return SEPARATOR.join(map(as_bytes, parts))


def _stored(name):
    return (max(STORED.iterdir()) / name).read_bytes()


def abi():
    call = {"id": "1", "type": "function", "function": {"name": "get_weather", "arguments": '{"city": "\\u004f"}'}}
    history = [*said("Hi"), {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "Rain"}]
    ids = struct.pack("<4i", 6, 0, 1, 5)
    yield _joined("Once [[upon a time]]", "", "", "", "", "never", "time", "", "upon a", ids, b"\0\0\0\0@")
    yield _joined("Once", "", "", "", "Memory", "", "<t>", "</t>", "", ids)
    yield _joined(*[""] * 9, ids)
    yield _joined("", said("[[<think>Hm.</think>Yes]]"), "", {"enable_thinking": True})
    yield _joined("", [*history, *said(f"[[{calling('Oslo')}]]")], [WEATHER_TOOL])


def ban_lists():
    yield _joined("a shiver ran", "0shiver\n1ran\n4Éa  b\n0 the")
    yield _joined("not x, but y", "2not \\w+,? (but|yet)\n3^[a-z]{2,5}\\b\n6(?:\\s|\\d)+?.$\n2[^\\W]\\u00e9*")


def grammars():
    yield _joined("yes 12", 'root ::= ("yes" | "no") " " n{1,3} [^a-c]? # end\nn ::= [0-9]+ | <[1]> | . "\\x41"*')
    yield _joined("say <a", 'root ::= "<" (root | "a")', "<")
    yield _joined('{"city": "Oslo"}', WEATHER)
    yield _joined("[1.5]", {"type": "array", "items": {"type": "number", "minimum": -3, "maximum": 7.5}, "maxItems": 3})
    text = {"type": "string", "pattern": "^[a-f]{2}(x|y+)?$", "maxLength": 9}
    yield _joined(
        '"ab"', {"anyOf": [{"$ref": "#/$defs/t"}, {"enum": [1, None]}, {"format": "date"}], "$defs": {"t": text}}
    )
    yield _joined("{}", {"allOf": [WEATHER, {"additionalProperties": {"type": "integer", "multipleOf": 2}}]})


def old_files():
    tensors = old.random_llama_tensors(width=32, inner=32)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "old.bin"
        for container, kind, generation in (("ggml", "Q4_0", "P"), ("ggmf", "Q4_1", "A"), ("ggjt3", "Q5_0", "C")):
            yield old.old_llama(tensors, container, heads=1).write(path, kind, generation).read_bytes()
        values = {"general.architecture": "llama", "llama.block_count": 1, "tokenizer.ggml.tokens": ["a", "b"]}
        yield old.write_gguf_v1(path, values, {"token_embd.weight": (0, (2, 2), bytes(16))}).read_bytes()

        from tests.otherarch import old_families as families  # PyTorch would count against the fuzzer's memory

        layouts = {"gpt2": families.as_gpt2, "gptj": families.as_gptj, "gpt_neox": families.as_neox}
        for name, laid_out in (layouts | {"mpt": families.as_mpt, "rwkv": families.as_rwkv}).items():
            yield laid_out(families.random_model(name)).write(path, "Q4_0").read_bytes()


def safetensors():
    """The number of the one file that differs from a sound checkpoint's, and that file. Of the weights, the header."""
    with tempfile.TemporaryDirectory() as name:
        files = [(write_checkpoint(Path(name)) / each).read_bytes() for each in CHECKPOINT_FILES]
    files[-1] = files[-1][8 : 8 + int.from_bytes(files[-1][:8], "little")]
    yield from (_joined(str(number), json.loads(file)) for number, file in enumerate(files))
    rope = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    yield _joined("0", json.loads(files[0]) | {"rope_scaling": rope, "head_dim": 16, "sliding_window": 8})
    yield _joined("0", json.loads(files[0]) | {"model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"]})
    yield _joined("1", {"chat_template": [{"name": "default", "template": "x"}], "eos_token": {"content": "</s>"}})


def cards():
    """A wrapping, and its content."""
    for wrapping in ("json", "png", "charx"):
        yield from (_joined(wrapping, each) for each in (samples.V1_CARD, samples.V2_CARD))
    yield from (_joined("json", each) for each in (samples.WORLD_INFO, _stored("lorebook.json")))
    yield _joined("json", _stored("character.png"))


def saves():
    chat = samples.LITE_STORY | {"savedsettings": {"opmode": "3", "chatname": "Ada", "chatopponent": "Zoë"}}
    instruct = samples.LITE_STORY | {"prompt": "{{[INPUT]}}Hi{{[OUTPUT]}}Ho", "savedsettings": {"opmode": 4}}
    united = {"file_version": 2, "prompt": "It", "actions": {"actions": {"0": {"Selected Text": " began"}}}}
    ours = (_stored(name) for name in ("chat.json", "preset.json", "ban_list.json", "backup.zip"))
    yield from (
        _joined("json", each) for each in (samples.LITE_STORY, chat, instruct, united, samples.TAVERN_CHAT, *ours)
    )
    yield _joined("lines", samples.TAVERN_LINES)


def configs():
    older = {"model_param": "a.gguf", "usecublas": ["lowvram", "0"], "hordeconfig": ["a", 1], "lora-scaled": ["a:1"]}
    yield from (_joined("0", each) for each in (_stored("settings.kcpps"), older))
    yield _joined("1", _stored("launcher.json"))
    yield _joined("2", "# worn\nshivers down\n\ntapestry\n")
    yield _joined("3", ["delve", {"pattern": "a+", "keep": 0.5}, {"phrase": "b", "whole_word": True}])
    yield _joined("4", _stored("saves.jsondb"))
