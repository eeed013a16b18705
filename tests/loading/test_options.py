"""Each loading option, from its flag to its effect."""

import json
import math
import os
import re
import sys
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from kcpp._errors import ModelError, RequestError
from kcpp.cli.flags import UsageError
from kcpp.engine.placement_settings import CacheType
from kcpp.engine.values import Chat, FinishReason
from tests.loading.helpers import PROMPT, distance, fingerprint, info_of, loaded, logprobs, notes_of, settings_from
from tests.support.engines import complete
from tests.support.servers import Server
from tests.support.toy_models import toy_model

ROUNDING = 0.1
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def threads():
    return {int(path.name) for path in Path("/proc/self/task").iterdir()}


def context_bytes(model):
    return model.info.memory.at("RAM").context


@pytest.mark.parametrize("kind", typing.get_args(CacheType))
@pytest.mark.parametrize("flash", ["", "--noflashattention"])
def test_every_cache_type_has_its_size_and_computes_as_llama_cpp_does(toy, kind, flash):
    bits = {"f32": 32, "f16": 16, "bf16": 16, "f8_e4m3": 8, "q8_0": 8.5, "q5_1": 6, "q5_0": 5.5, "q4_1": 5}.get(
        kind, 4.5
    )
    value_bits = 16 if flash and "q" in kind else bits
    with loaded(toy, "--poolsize 512 --quantkv", kind, flash) as model:
        assert context_bytes(model) == 512 * 4 * 64 * (bits + value_bits) / 8
        ours = logprobs(model)
    assert distance(ours, fingerprint(toy, "--kernels stock --quantkv", kind, flash)) < (
        0.3 if bits < 8.5 else ROUNDING
    )
    assert distance(ours, fingerprint(toy)) < 0.5


def test_keys_and_values_have_their_own_types(toy):
    with loaded(toy, "--poolsize 512 --quantkv 2 -ctv f32") as model:
        assert context_bytes(model) == 512 * 4 * 64 * (4.5 + 32) / 8
        assert distance(logprobs(model), fingerprint(toy)) < 0.5


@pytest.mark.parametrize("flash", ["", "--noflashattention"])
def test_a_cache_type_that_the_heads_cannot_have_is_refused(tmp_path, flash):
    path = toy_model(tmp_path / "narrow.gguf", metadata={".attention.head_count": 4})
    with pytest.raises(ModelError, match="Choose another cache type"):
        info_of(path, "-ctk q8_0", flash)


def log_of(path, capfd, *words):
    with loaded(path, "--loglevel info", *words) as model:
        assert distance(logprobs(model), fingerprint(path)) < ROUNDING
    return capfd.readouterr().err


@pytest.mark.parametrize(
    ("flags", "logged"),
    [
        ("-b 64", r"n_batch += 64\n.*n_ubatch += 64"),
        ("-b 128 -ub 32", r"n_batch += 128\n.*n_ubatch += 32"),
        ("-b -1", r"n_ubatch += 16"),
        ("-c 2048 -b 2048", r"n_ubatch += 2048"),
        ("--noflashattention", r"flash_attn += disabled"),
        ("--loadmode dio", r"load_mode = dio"),
    ],
)
def test_settings_that_change_no_result_reach_llama_cpp(toy, capfd, flags, logged):
    assert re.search(logged, log_of(toy, capfd, flags))


def test_the_log_has_levels(toy, capfd):
    lengths = [
        info_of(toy, "-lv", level) and len(capfd.readouterr().err) for level in ("debug", "3", "warning", "none")
    ]
    assert lengths[0] > lengths[1] > lengths[2] >= lengths[3] == 0


@on_linux
def test_prompts_have_their_own_threads(toy):
    def threads_with(flags):
        before = threads()
        with loaded(toy, flags) as model:
            assert distance(logprobs(model), fingerprint(toy)) < ROUNDING
            return len(threads() - before)

    assert threads_with("--blasthreads 2") == threads_with("") + 1


@on_linux
def test_the_priority_reaches_the_models_thread(toy):
    def priorities():
        before = threads()
        with loaded(toy, "--priority -1"):
            started = threads() - before
            return {os.getpriority(os.PRIO_PROCESS, thread) for thread in started}

    with ThreadPoolExecutor(1) as own_thread:
        found, notes = own_thread.submit(priorities).result(), own_thread.submit(notes_of, toy, "--highpriority")
        raised = own_thread.submit(os.getpriority, os.PRIO_PROCESS, 0).result() < 0
    assert found == {5} or os.getpriority(os.PRIO_PROCESS, 0) > 5
    assert raised != ("priority stays" in notes.result())


@on_linux
@pytest.mark.parametrize(
    ("flags", "is_mapped", "reason"),
    [
        ("--nommap", False, None),
        ("--nommap --rambudget 100", False, None),
        ("--usemlock", False, None),
        ("--usemmap", True, "as --usemmap asks"),
        ("--usemmap --usemlock", True, "as --usemmap asks"),
        ("--rambudget 100", True, "little memory is spare"),
        ("--norepack", True, "--norepack"),
    ],
)
def test_weights_are_mapped_packed_and_locked_as_asked(tmp_path, toy, flags, is_mapped, reason):
    def locked_bytes():
        return 1024 * int(re.search(r"VmLck:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    has_kernels = "llama.cpp's kernels" in notes_of(toy, "--norepack")
    path, before = toy_model(tmp_path / "own.gguf"), locked_bytes()
    with loaded(path, flags) as model:
        notes = "\n".join(model.info.notes)
        assert (str(path) in Path("/proc/self/maps").read_text()) == is_mapped
        is_locked = locked_bytes() - before >= model.info.weight_bytes
        assert is_locked == ("mlock" in flags and "could not be locked" not in notes)
        assert ("llama.cpp's kernels" in notes) == bool(reason and has_kernels)
        assert not (reason and has_kernels) or reason in notes
        assert distance(logprobs(model), fingerprint(toy)) < ROUNDING


@on_linux
def test_a_lazy_table_stays_in_the_file_and_is_not_counted(tmp_path):
    path = toy_model(tmp_path / "gemma.gguf", "gemma4")
    with loaded(path, "--nommap --device none") as model:
        assert str(path) not in Path("/proc/self/maps").read_text()
        weights, expected = model.info.memory.at("RAM").weights, logprobs(model)
    with loaded(path, "--nommap --device none --lazymode on") as model:
        assert str(path) in Path("/proc/self/maps").read_text()
        assert (weights - model.info.memory.at("RAM").weights, model.info.notes) == (288 * 256 * 34 // 32, ())
        assert distance(logprobs(model), expected) < ROUNDING


def test_checking_tensors_finds_a_bad_value(tmp_path):
    path = toy_model(tmp_path / "nan.gguf", edit=lambda tensors: tensors["blk.2.attn_norm.weight"].fill(np.nan))
    info_of(path)
    with pytest.raises(ModelError, match="Download it again"):
        info_of(path, "--checktensors")


def test_metadata_is_overridden(toy, tmp_path):
    other = toy_model(tmp_path / "other.gguf", metadata={".rope.freq_base": 50.0})
    entries = ["--overridekv llama.rope.freq_base=float:9,tokenizer.ggml.add_bos_token=bool:false"]
    with loaded(toy, *entries, "--override-kv llama.rope.freq_base=float:50,llama.context_length=int:300") as model:
        assert logprobs(model) == fingerprint(other, "-c 300") != fingerprint(toy, "-c 300")
        assert (model.info.trained_context, model.tokenize("", as_prompt=True), model.info.notes) == (300, [], ())


def test_the_number_of_active_experts(toy_with_experts, tmp_path):
    one = toy_model(tmp_path / "one.gguf", experts=True, metadata={".expert_used_count": 1})
    assert fingerprint(toy_with_experts, "--moeexperts 1") == fingerprint(one) != fingerprint(toy_with_experts)
    with pytest.raises(RequestError, match="only 4 experts"):
        info_of(toy_with_experts, "--moeexperts 5")


@pytest.mark.parametrize(
    ("flags", "note"),
    [
        ("--overridekv llama.contxt_length=int:5", "llama.contxt_length has no effect"),
        ("-ot ffn_upp=CPU", "No tensor matches ffn_upp"),
        ("--moeexperts 2", "--moeexperts has no effect"),
        ("--moecpu", "--moecpu has no effect"),
        ("--moecpuparts down", "--moecpuparts has no effect"),
        ("--moecache 10", "--moecache has no effect"),
        ("-ts 1 1", "--tensor_split has no effect"),
        ("--splitmode row", "--splitmode has no effect"),
        ("--maingpu 1", "--maingpu has no effect"),
        ("--lowvram", "--lowvram has no effect"),
        ("--nohost", "--nohost has no effect"),
        ("--noopoffload", "--noopoffload has no effect"),
        ("--lazymode on", "--lazymode has no effect"),
        ("--yarnbetafast 8", "YaRN's settings have no effect"),
    ],
)
def test_an_option_with_nothing_to_act_on_says_so(toy, flags, note):
    (only,) = info_of(toy, "--device none", flags).notes
    assert note in only


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--overridekv llama.context_length=5", "is not KEY=TYPE:VALUE"),
        ("--overridekv llama.context_length=int:many", "is not KEY=TYPE:VALUE"),
        ("--overridekv llama.context_length=float:5", "has the type int"),
        ("-ot ffn_up", "is not PATTERN=DEVICE"),
        ("-ot ffn_(up=CPU", "is not a regular expression"),
        ("-ot ffn_up=TPU7", "there is no device TPU7"),
        ("--device TPU7", "there is no device TPU7"),
        ("-ctv q8_0 --noflashattention", "only with flash attention"),
        ("--usemmap --nommap", "--nommap: cannot be combined"),
        ("--usemmap -lm dio", "--loadmode: dio contradicts"),
        ("--ropeconfig 1 2 3", "--ropeconfig: "),
        ("--ropescale 2 --ropefreqscale 0.5", "cannot be combined"),
        ("-ts 1 x", "--tensor_split: should be a valid number"),
        ("-b 3", "--batchsize: should be greater"),
        ("--rpctargets http://here", "is not HOST:PORT"),
        ("--rpcmode connect", "give the hosts"),
    ],
)
def test_a_bad_value_is_refused(toy, flags, problem):
    with pytest.raises((UsageError, RequestError), match=problem):
        info_of(toy, flags)


def test_a_comma_may_be_part_of_a_pattern_or_a_text():
    settings = settings_from(r"-ot blk\.\d{1,2}\.a=CPU,b=RPC0[here:1] -ot c=CPU, --overridekv a=str:x,y,b=int:1,")
    assert settings.tensor_rules == [r"blk\.\d{1,2}\.a=CPU", "b=RPC0[here:1]", "c=CPU"]
    assert settings.metadata_entries == ["a=str:x,y", "b=int:1"]


def test_a_config_gives_the_same_settings_as_flags(tmp_path):
    stored = {"tensor_split": [3, 1], "quantkv": 1, "blasbatchsize": 64, "ropeconfig": [0.5, 20000], "moecpu": True}
    stored |= {"flashattention": False, "usecublas": ["lowvram", "rowsplit"], "overridekv": ["a=int:1", "b=int:2"]}
    stored |= {"rpcmode": "disabled", "rpctargets": "left:1", "blasthreads": None, "usemmap": True, "maingpu": -1}
    (tmp_path / "a.kcpps").write_text(json.dumps(stored))
    flags = "-ts 3,1 --quantkv q8_0 -b 64 --ropeconfig 0.5 2e4 -cmoe -nofa -nkvo -sm row --overridekv a=int:1,b=int:2"
    assert settings_from("--config", tmp_path / "a.kcpps").model_dump() == settings_from(flags, "--mmap").model_dump()
    beaten = settings_from("--config", tmp_path / "a.kcpps", "--nommap --autofit --rpc here")
    assert (beaten.chosen_load_mode(), beaten.tensor_split, beaten.rpc_hosts) == ("none", [], "here:5551")


def test_no_rpc_flag_is_dropped_in_silence(tmp_path, capsys):
    (tmp_path / "a.kcpps").write_text(json.dumps({"usecpu": True, "rpcport": 5551}))
    assert settings_from("--config", tmp_path / "a.kcpps", "--rpctargets here").rpc_hosts == "here:5551"
    assert not capsys.readouterr().out
    assert not settings_from("--usecpu --rpctargets here --rpchost here").rpc_hosts
    assert re.findall(r"(\S+) has no effect", capsys.readouterr().out) == ["--rpchost", "--rpctargets"]


def stretched(base, trained, context):
    return base ** (math.log(context / math.tau) / math.log(trained / math.tau))


@pytest.mark.parametrize(
    ("metadata", "flags", "base"),
    [
        ({}, "-c 4096", stretched(1e4, 512, 4096)),
        ({".rope.freq_base": 5e5}, "-c 4096", stretched(5e5, 512, 4096)),
        ({}, "-c 2048", 1e4),
        ({".context_length": 4096}, "-c 4096 --poolsize 8192", 1e4),
        ({".rope.freq_base": 1e6}, "-c 4096", 1e6),
        ({".rope.scaling.type": "linear", ".rope.scaling.factor": 2.0}, "-c 4096", 1e4),
        ({}, "-c 4096 --ropeconfig 1 777", 777),
        ({}, "-c 4096 --overridekv llama.rope.freq_base=float:777", 777),
        (
            {".rope.freq_base": 1e6},
            "-c 4096 --overridenativecontext 1024 --ropeconfig 0.5 7",
            stretched(1e6, 1024, 4096),
        ),
    ],
)
def test_automatic_rope(tmp_path, metadata, flags, base):
    path = toy_model(tmp_path / "rope.gguf", metadata=metadata)
    assert distance(fingerprint(path, flags), fingerprint(path, "--rope-freq-base", base)) < 0.01
    assert distance(fingerprint(path, flags), fingerprint(path, "--rope-freq-base", 2 * base)) > 0.05


def test_a_model_with_its_own_frequencies_is_not_stretched(tmp_path):
    path = toy_model(
        tmp_path / "own.gguf", edit=lambda tensors: tensors.update({"rope_freqs.weight": np.ones(16, "f4")})
    )
    assert distance(fingerprint(path, "-c 4096"), fingerprint(path)) < 0.01


def test_rope_and_yarn_by_hand(toy, tmp_path):
    stated = {".rope.scaling.type": "yarn", ".rope.scaling.factor": 4.0, ".rope.scaling.original_context_length": 128}
    scaled, yarn = toy_model(tmp_path / "yarn.gguf", metadata=stated), "--rope-scaling yarn --rope-scale 4"
    assert fingerprint(toy, yarn, "--yarn-orig-ctx 128") == fingerprint(scaled)
    assert fingerprint(scaled, "--rope-scaling none") == fingerprint(toy)
    assert fingerprint(toy, "--ropeconfig 0.25") == fingerprint(toy, "--rope-freq-scale 0.25") != fingerprint(toy)
    changes = ["", "--yarn-orig-ctx 128", "--yarn-beta-fast 2", "--yarn-beta-slow 8", "--yarn-ext-factor 0"]
    changes.append("--yarn-ext-factor 0 --yarn-attn-factor 1.3")
    found = [fingerprint(toy, yarn, change) for change in changes]
    assert len({tuple(each) for each in found}) == len(changes)
    for change, ours in zip(changes, found, strict=True):
        assert distance(ours, fingerprint(toy, yarn, change, "--kernels stock")) < ROUNDING


@pytest.mark.parametrize(
    ("flags", "is_reused"),
    [
        ("-b 64", True),
        ("-ctk bf16", False),
        ("-nofa", False),
        ("--ropebase 99", False),
        ("-c 4096", False),
        ("--moeexperts 1", False),
        ("--overridekv llama.attention.layer_norm_rms_epsilon=float:0.1", False),
    ],
)
def test_the_disk_cache_is_not_shared_with_settings_that_change_a_state(toy_with_experts, tmp_path, flags, is_reused):
    for words in ("", flags):
        with loaded(toy_with_experts, words, "--cachedir", tmp_path) as model:
            usage = complete(model, 4 * PROMPT, max_length=1)[1].usage
    assert (usage.reused_tokens > 0) == is_reused


def test_a_split_model_is_the_whole_one(toy, tmp_path):
    first = toy_model(tmp_path / "toy.gguf", split_max_tensors=15)
    assert first.name == "toy-00001-of-00003.gguf"
    assert fingerprint(first, "-ot blk.3.ffn_up=CPU") == fingerprint(toy)
    assert not notes_of(first, "-ot blk.3.ffn_up=CPU")


def test_a_table_of_positions_caps_the_context(tmp_path):
    with loaded(toy_model(tmp_path / "gpt2.gguf", "gpt2"), "-c 4096") as model:
        finished = complete(model, 6 * PROMPT, max_length=60, ban_eos_token=True)[1]
        assert (model.info.context_size, finished.reason) == (512, FinishReason.LENGTH)


def test_without_bos_and_eos_both_are_token_0(tmp_path):
    with loaded(toy_model(tmp_path / "rwkv.gguf", "rwkv7")) as model:
        finished = complete(model, "", max_length=9, logit_bias={0: 100})[1]
        assert (finished.reason, finished.usage.prompt_tokens) == (FinishReason.END_TOKEN, 1)
        assert (
            complete(model, "", max_length=9, temperature=0)[0] == complete(model, [0], max_length=9, temperature=0)[0]
        )


def test_a_vocabulary_alone_counts_tokens_and_generates_nothing(toy, tmp_path):
    bare = toy_model(tmp_path / "bare.gguf", edit=dict.clear)
    chat = Chat([{"role": "user", "content": "Hi"}])
    with loaded(toy) as whole, loaded(toy, "--vocabonly") as vocabulary:
        assert vocabulary.tokenize_chat(chat) == whole.tokenize_chat(chat)
        assert vocabulary.info.layers == whole.info.layers
        tokens = whole.tokenize("Hi", as_prompt=True)
    server = Server(bare, "--vocabonly", scripted=False)
    try:
        assert server.post("/api/extra/tokencount", {"prompt": "Hi"}).json()["ids"] == tokens
        refusal = server.post("/v1/completions", {"prompt": "Hi"})
        assert (refusal.status_code, "only this model's vocabulary" in refusal.text) == (400, True)
    finally:
        server.close()
