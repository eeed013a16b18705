import ctypes
import types

from kcpp import libllama
from tests.libllama.promises import offered, promised


def test_nothing_that_was_released_is_dropped_or_changed():
    assert sorted(promised() - offered(libllama)) == [], "keep the old form in kcpp/libllama/_former.py"


def test_all_that_is_offered_is_promised():
    assert sorted(offered(libllama) - promised()) == [], "run `python -m tests.libllama.promises`"


def test_a_pin_that_moves_is_noticed_and_a_wrapper_makes_up_for_it():
    class llama_logit_bias(ctypes.Structure):  # noqa: N801
        _fields_ = (("token", ctypes.c_int32), ("weight", ctypes.c_float))

    def llama_sampler_init_top_k(k: "int", min_keep: "int") -> "Pointer[llama_sampler] | Any": ...  # noqa: F821

    moved = types.SimpleNamespace(**vars(libllama))
    moved.llama_logit_bias, moved.llama_sampler_init_top_k = llama_logit_bias, llama_sampler_init_top_k
    del moved.llama_time_us
    assert sorted(promised() - offered(moved)) == [
        "llama_logit_bias.bias: float",
        "llama_sampler_init_top_k(k: int) -> Pointer[llama_sampler] | Any",
        "llama_time_us() -> int",
    ]

    def wrapper() -> "int": ...

    moved.llama_time_us = wrapper
    assert len(promised() - offered(moved)) == 2
