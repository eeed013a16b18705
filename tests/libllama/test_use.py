import ctypes
import gc
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kcpp import libllama as ll
from kcpp.engine.backends import NATIVE_FOLDER
from tests.support.real_models import small_model

PAGE = Path(__file__).resolve().parents[2] / "docs" / "libllama.md"
EXAMPLE = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[0]
WITH_THE_LIBRARY = """
import gc, kcpp
with kcpp.load("model.gguf", threads=1, context_size=64) as own:
    print(own.complete("One, two,", temperature=0, max_tokens=1).text)
del own
gc.collect()
"""


def run(program, folder):
    (folder / "model.gguf").symlink_to(small_model())
    done = subprocess.run([sys.executable, "-Xutf8", "-c", program], cwd=folder, capture_output=True, check=False)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout.decode()


def test_the_example_writes_a_character_of_several_tokens_and_the_library_works_after_it(tmp_path):
    written = run(EXAMPLE + WITH_THE_LIBRARY, tmp_path)
    assert written.startswith(" 🦙\nLlama 🦙")
    assert written.endswith(" three\n")


def test_the_example_runs_after_the_library_has_closed_its_model(tmp_path):
    assert run(WITH_THE_LIBRARY + EXAMPLE, tmp_path).startswith(" three\n 🦙")


def test_only_the_packages_backends_are_loaded(tmp_path):
    for module in NATIVE_FOLDER.glob("*ggml-rpc.*"):
        (tmp_path / module.name).write_bytes(module.read_bytes())
    program = "from kcpp import libllama as ll; ll.llama_backend_init(); import psutil\n"
    mapped = run(program + "print(*(each.path for each in psutil.Process().memory_maps()))", tmp_path)
    assert "ggml-rpc" in mapped
    assert str(tmp_path) not in mapped


def test_comments_are_docstrings():
    assert "Does not write null terminator" in ll.llama_token_to_piece.__doc__
    assert "penalty_repeat: must be > 0.0" in ll.llama_sampler_init_penalties.__doc__
    assert "Deprecated: use llama_process" in ll.llama_decode.__doc__
    assert "end-of-sentence" in ll.llama_vocab_eos.__doc__
    assert "beginning-of-sentence" not in ll.llama_vocab_eos.__doc__
    assert "n_ctx: text context, 0 = from model" in ll.llama_context_params.__doc__
    assert "LLAMA_SPLIT_MODE_NONE: single GPU" in ll.llama_split_mode.__doc__


def test_a_misspelt_field_raises():
    with pytest.raises(AttributeError, match="n_gpu_layer"):
        ll.llama_model_default_params().n_gpu_layer = 1


def test_a_failure_is_none_and_its_cause_reaches_a_callback_that_nobody_kept():
    lines, before = [], ll.ggml_log_callback()
    ll.llama_log_get(before, ctypes.c_void_p())
    ll.llama_log_set(ll.ggml_log_callback(lambda level, text, _: lines.append((level, text))), None)
    gc.collect()
    try:
        assert ll.llama_model_load_from_file(path_model=b"absent.gguf", params=ll.llama_model_default_params()) is None
    finally:
        ll.llama_log_set(None, None)
        ll.llama_log_set(before, None)
    assert any(level == ll.GGML_LOG_LEVEL_ERROR and b"absent.gguf" in text for level, text in lines)


def test_a_sampler_can_be_written_in_python():
    @ll.llama_sampler_i_apply
    def pick_worst(_sampler, candidates):
        logits = [candidates.contents.data[index].logit for index in range(candidates.contents.size)]
        candidates.contents.selected = np.argmin(logits)

    interface = ll.llama_sampler_i(apply=pick_worst)
    sampler = ll.llama_sampler_init(interface, None)
    data = (ll.llama_token_data * 3)((0, 2.0, 0), (1, -1.0, 0), (2, 5.0, 0))
    candidates = ll.llama_token_data_array(data, 3, -1, False)
    ll.llama_sampler_apply(sampler, candidates)
    ll.llama_sampler_free(sampler)
    assert candidates.selected == 1


def test_an_unnamed_union_overrides_metadata():
    overrides = (ll.llama_model_kv_override * 2)()
    overrides[0].tag, overrides[0].key = ll.LLAMA_KV_OVERRIDE_TYPE_INT, b"tokenizer.ggml.eos_token_id"
    overrides[0].val_i64 = 7
    params = ll.llama_model_default_params()
    params.vocab_only, params.kv_overrides = True, overrides
    model = ll.llama_model_load_from_file(bytes(small_model()), params)
    assert ll.llama_vocab_eos(ll.llama_model_get_vocab(model)) == 7
    ll.llama_model_free(model)


def test_a_c_function_becomes_a_callback():
    callback = ll.ggml_opt_get_optimizer_params(ll.address_of(ll.ggml_opt_get_default_optimizer_params))
    assert callback(None).adamw.beta1 == ll.ggml_opt_get_default_optimizer_params(None).adamw.beta1 > 0
