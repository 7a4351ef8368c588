import numpy as np
import orjson
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModel

from relext_core.models.teacher.encoder import arrays_of
from relext_core.models.teacher.markers import LONGEST_WINDOW
from relext_core.models.teacher.network import MarkedEncoder
from relext_core.models.teacher.packed import PackedEncoder, can_pack
from relext_core.text.windows import Windows, take_windows, trait_rows

SIZES = {"vocab_size": 50, "hidden_size": 64, "num_hidden_layers": 2, "intermediate_size": 96}


def windows_of(lengths, seed):
    chance, ends = np.random.default_rng(seed), np.cumsum(lengths, dtype=int)
    bounds = [
        [end - size, *np.sort(chance.choice(range(end - size + 1, end - 1), 4, False)), end]
        for size, end in zip(lengths, ends, strict=True)
    ]
    pieces = chance.integers(50, size=sum(lengths))
    traits = chance.integers(trait_rows(2), size=(len(lengths), 3))
    return Windows(pieces, np.zeros_like(pieces), np.array(bounds, int).reshape(-1, 6), traits)


@pytest.fixture(scope="module", params=[("bert", 2), ("roberta", 1), ("xlm-roberta", 2)])
def twins(request):
    torch.manual_seed(0)
    kind, heads = request.param
    config = AutoConfig.for_model(kind, num_attention_heads=heads, initializer_range=0.1, **SIZES)
    encoder = AutoModel.from_config(config, attn_implementation="eager")
    network = MarkedEncoder(encoder, 2, 7).eval()
    for values in network.parameters():  # so that no gain is 1 and no bias 0
        values.data += 0.05 * torch.randn_like(values)
    stored = orjson.loads(config.to_json_string(use_diff=False))
    assert can_pack(stored)
    return network, PackedEncoder(arrays_of(network, windows_of([40] * 20, 0)), stored)


@settings(max_examples=10)
@given(lengths=st.lists(st.integers(6, LONGEST_WINDOW - 2), max_size=9), seed=st.integers(0, 99))
def test_it_scores_as_pytorch_does_and_the_same_in_any_batch(twins, lengths, seed):
    (network, packed), windows = twins, windows_of(lengths, seed)
    scores = packed.scores(windows)
    assert scores == pytest.approx(network.scores(windows), abs=0.05)
    for at in range(len(lengths)):
        assert (packed.scores(take_windows(windows, np.array([at]))) == scores[at]).all()


@pytest.mark.parametrize(
    "change", [{"model_type": "mpnet"}, {"hidden_act": "relu"}, {"num_attention_heads": 4}]
)
def test_other_encoders_are_left_to_pytorch(change):
    config = SIZES | {"model_type": "bert", "hidden_act": "gelu", "num_attention_heads": 2}
    assert can_pack(config)
    assert not can_pack(config | change)
