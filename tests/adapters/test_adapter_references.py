"""Adapters on llama.cpp and our kernels, against transformers with the same change made to its model."""

import itertools

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import otherarch
from kcpp._errors import ModelError, RequestError
from kcpp.engine.adapters import Adapter
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Finished, PromptScores, Request
from kcpp.models import resolve_adapter
from tests.otherarch.checkpoints import write_checkpoint
from tests.support.adapters import control_vector_file, lora_file, peft_folder
from tests.support.engines import opened
from tests.support.real_models import small_model, small_model_folder

TOKENS = np.random.default_rng(0).integers(0, 256, 40).tolist()
PROJECTIONS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
_ids = itertools.count()


def scores(model, tokens=TOKENS, **fields):
    """Of each token but the first."""
    settings = GenerationSettings.parse({"echo": True, "logprobs": True, "max_length": 0, **fields})
    model.submit(next(_ids), Request(tokens, settings))
    events = []
    while not isinstance(event := model.wait_event()[1], Finished):
        events.append(event)
    (scored,) = (each for each in events if isinstance(each, PromptScores))
    return np.array([each.logprob for each in scored.scores[1:]])


@torch.no_grad()
def reference_scores(folder, deltas=(), directions=None, tokens=TOKENS):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for name, delta in deltas:
        model.get_submodule(name).weight += torch.tensor(delta)
    for layer, direction in (directions or {}).items():
        added = torch.tensor(direction, dtype=torch.float32)
        model.model.layers[layer].register_forward_hook(lambda _layer, _input, output, added=added: output + added)
    return model(torch.tensor([tokens])).logits[0].log_softmax(1)[range(len(tokens) - 1), tokens[1:]].numpy()


def random_lora(folder, base, seed, spread, targets=PROJECTIONS, rank=4, **config):
    """Gives its folder, and each module's product of the two matrices."""
    random, tensors, products = np.random.default_rng(seed), {}, {}
    for name, module in AutoModelForCausalLM.from_pretrained(base).named_modules():
        if name.endswith(targets):
            rows, columns = module.weight.shape
            down, up = (random.normal(0, spread, shape).astype(np.float32) for shape in ((rank, columns), (rows, rank)))
            products[name] = up @ down
            if name.endswith("embed_tokens"):
                tensors |= {f"{name}.lora_embedding_A": up.T.copy(), f"{name}.lora_embedding_B": down.T.copy()}
            else:
                tensors |= {f"{name}.lora_A.weight": down, f"{name}.lora_B.weight": up}
    return peft_folder(folder, tensors, r=rank, **config), products


def lora(number, folder, model, scale=1.0):
    found = resolve_adapter(str(folder), "lora", model)
    return Adapter(number, found.name, found.path, "lora", scale)


def scaled(products, scale):
    return [(name, scale * product) for name, product in products.items()]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = write_checkpoint(tmp_path_factory.mktemp("tiny"), num_hidden_layers=4)
    weights = AutoModelForCausalLM.from_pretrained(folder, tie_word_embeddings=False)
    with torch.no_grad():  # larger norms let the layers matter
        weights.lm_head.weight.copy_(torch.randn(288, 64, generator=torch.Generator().manual_seed(0)) / 8)
        for name, parameter in weights.named_parameters():
            parameter.add_(float("norm" in name))
    weights.save_pretrained(folder)
    otherarch.convert(folder, folder / "out.gguf", "F32")
    with opened(folder / "out.gguf", threads=1, context_size=256) as model:
        yield folder, model


def test_several_loras_are_their_merged_deltas(tiny, tmp_path):
    base, model = tiny
    first, first_products = random_lora(tmp_path / "first", base, 1, 0.08)
    config = {"use_rslora": True, "lora_alpha": 3, "alpha_pattern": {"lm_head": 6}}
    second, products = random_lora(
        tmp_path / "second", base, 2, 0.1, ("k_proj", "embed_tokens", "lm_head"), 9, **config
    )
    second_products = {name: (2 if name == "lm_head" else 1) * product for name, product in products.items()}
    model.set_adapters([lora(0, first, base / "out.gguf"), lora(1, second, base / "out.gguf", 0)])

    plain, with_first = reference_scores(base), reference_scores(base, scaled(first_products, 8 / 4))
    assert np.abs(plain - with_first).max() > 0.5
    assert scores(model) == pytest.approx(with_first, abs=0.01)
    both = reference_scores(base, scaled(first_products, -1) + scaled(second_products, 0.75))
    assert scores(model, lora=[{"id": 0, "scale": -0.5}, {"name": "second", "scale": 0.75}]) == pytest.approx(
        both, abs=0.01
    )
    assert scores(model, lora=[]) == pytest.approx(plain, abs=0.01)
    model.set_adapters([])
    assert scores(model) == pytest.approx(plain, abs=0.01)


def test_control_vectors_are_added_after_their_layers(tiny, tmp_path):
    base, model = tiny
    mood, other = (
        {layer: np.random.default_rng([seed, layer]).normal(size=64) for layer in (1, 2, 3)} for seed in (1, 2)
    )
    files = control_vector_file(tmp_path / "mood.gguf", mood), control_vector_file(tmp_path / "b.gguf", {1: other[1]})
    model.set_adapters(
        [Adapter(0, "mood", files[0], "control_vector", 0.5, (2, 9)), Adapter(1, "b", files[1], "control_vector", 0)]
    )
    for chosen, directions in (
        (None, {2: mood[2] / 2, 3: mood[3] / 2}),
        ([{"name": "mood", "scale": -1, "layers": [1, 2]}, "b"], {1: other[1] - mood[1], 2: -mood[2]}),
        (["b"], {1: other[1]}),
        ([], {}),
    ):
        assert scores(model, control_vectors=chosen) == pytest.approx(reference_scores(base, (), directions), abs=0.01)
    with pytest.raises(RequestError, match="misses those that the vector has, 1 to 1"):
        scores(model, control_vectors=[{"name": "b", "layers": [2, 3]}])


def test_a_real_model_with_packed_weights(tmp_path):
    base = small_model_folder()
    tokens = AutoTokenizer.from_pretrained(base).encode("The lighthouse keeper counted the steps, and then she slept.")
    folder, products = random_lora(tmp_path / "style", base, 1, 0.07, rank=8)
    expected = reference_scores(base, scaled(products, 1), tokens=tokens)
    with opened(small_model(), threads=1) as model:
        plain = scores(model, tokens)
        model.set_adapters([lora(0, folder, small_model())])
        error, effect = (np.abs(each - expected).mean() for each in (scores(model, tokens), plain))
        assert error < min(0.15, effect / 4)
        table = {"token_embd.weight.lora_a": np.ones((49152, 2)), "token_embd.weight.lora_b": np.ones((576, 2))}
        with pytest.raises(ModelError, match="also uses as its output layer"):
            model.set_adapters([Adapter(1, "table", lora_file(tmp_path / "table.gguf", "llama", table))])


def test_a_file_for_another_model_is_refused_and_changes_nothing(tiny, tmp_path):
    base, model = tiny

    def pair(name, width):
        return {f"{name}.weight.lora_a": np.ones((2, width)), f"{name}.weight.lora_b": np.ones((64, 2))}

    fitting = Adapter(0, "fitting", lora_file(tmp_path / "fitting.gguf", "llama", pair("blk.0.attn_q", 64)))
    model.set_adapters([fitting])
    before = scores(model)
    for kind, path, cause in (
        ("lora", lora_file(tmp_path / "a.gguf", "qwen2"), "another model: its architecture is qwen2, and this"),
        ("lora", lora_file(tmp_path / "b.gguf", "llama", pair("blk.0.attn_q", 96)), "another model: .*incorrect shape"),
        ("lora", lora_file(tmp_path / "c.gguf", "llama", pair("blk.9.attn_q", 64)), "another model: .*does not exist"),
        ("lora", base / "out.gguf", "a whole model"),
        ("lora", base / "config.json", "no GGUF file"),
        ("lora", tmp_path / "absent.gguf", "cannot be read"),
        ("control_vector", fitting.path, "a LoRA, not a control vector"),
        (
            "control_vector",
            control_vector_file(tmp_path / "d.gguf", {1: np.ones(96)}),
            "another model: its width is 96",
        ),
        (
            "control_vector",
            control_vector_file(tmp_path / "e.gguf", {9: np.ones(64)}),
            "another model: it has a layer 9",
        ),
    ):
        with pytest.raises(ModelError, match=f"Cannot use .*{path.name} as a .*{cause}"):
            model.set_adapters([Adapter(1, "new", path, kind)])
    assert scores(model) == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize(
    ("module", "extra", "config", "cause"),
    [
        ("model.layers.0.self_attn.q_proj", {}, {"use_dora": True}, "it is DoRA"),
        ("model.layers.0.self_attn.q_proj", {}, {"init_lora_weights": "pissa_niter_4"}, "changes its model's weights"),
        ("model.layers.0.self_attn.q_proj", {}, {"peft_type": "IA3"}, "it is IA3"),
        ("model.layers.0.self_attn.q_proj", {"lm_head.weight": np.ones((2, 2))}, {}, "also holds .*lm_head.weight"),
        ("model.layers.0.self_attn.q_proj", {"lm_head.lora_A.weight": np.ones((2, 2))}, {}, "do not make a pair"),
        ("model.layers.0.self_attn.q_proj", {}, {"lora_alpha": None}, "has no lora_alpha"),
        ("model.layers.7.self_attn.q_proj", {}, {"base_model_name_or_path": "its/base"}, "another model.*its/base"),
    ],
)
def test_a_peft_folder_that_cannot_be_applied_says_why(tiny, tmp_path, module, extra, config, cause):
    tensors = {f"{module}.lora_A.weight": np.ones((2, 64)), f"{module}.lora_B.weight": np.ones((64, 2))} | extra
    with pytest.raises(ModelError, match=f"Cannot convert .*style: .*{cause}"):
        lora(0, peft_folder(tmp_path / "style", tensors, **config), tiny[0] / "out.gguf")
