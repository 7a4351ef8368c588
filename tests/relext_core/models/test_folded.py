import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from relext_core.models.dense import Dense
from relext_core.models.mixcnn.folded import FoldedMixCNN, feature_steps
from relext_core.models.mixcnn.network import MixCNN
from relext_core.settings import Recipe, Shape
from relext_core.text.windows import TAGS, Windows, take_windows, trait_rows

SHAPES = [
    Shape(hidden=0),
    Shape(
        pattern_filters=37, pattern_width=4, entity_filters=9, entity_scales=3, context=3, hidden=21
    ),
    Shape(
        pattern_filters=300, pattern_width=1, entity_filters=8, entity_scales=1, context=1, hidden=0
    ),
]


def random_windows(random, shape, count):
    context = np.full(count, shape.context)
    mentions = random.integers(1, 9, (2, count))
    lengths = np.stack(
        [context, mentions[0], random.integers(0, 41, count), mentions[1], context], 1
    )
    ends = np.cumsum(lengths).reshape(count, 5)
    bounds = np.hstack([ends[:, :1] - lengths[:, :1], ends]).astype(np.int32)
    pieces, tags = (random.integers(0, top, ends.max()) for top in (50, TAGS))
    traits = random.integers(0, trait_rows(2), (count, 3)).astype(np.int32)
    return Windows(pieces.astype(np.int32), tags.astype(np.uint8), bounds, traits)


@pytest.mark.parametrize("shape", SHAPES)
@given(seed=st.integers(0, 2**31), count=st.integers(1, 9))
def test_folded_equals_pytorch_in_any_batch(shape, seed, count):
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    vectors = random.standard_normal((50, 24)).astype(np.float16)
    network = MixCNN(Recipe(shape=shape), vectors, 2, 7).eval().requires_grad_(False)
    network.traits.normal_(std=0.3)
    arrays = network.arrays() | {"largest_hidden": np.array([12.0])}
    arrays["feature_steps"] = feature_steps(arrays)
    windows = random_windows(random, shape, count)
    scores = FoldedMixCNN(arrays, shape).scores(windows)
    assert np.abs(scores - network(windows).numpy()).max() < 0.05
    alone = FoldedMixCNN(arrays, shape).scores(take_windows(windows, np.array([count - 1])))
    assert (alone[0] == scores[-1]).all()


def test_dense_cannot_overflow():
    inputs = np.full((1, 512), 4095, np.int16)
    assert Dense(np.ones((1, 512)), 0, 4095 * 512**0.5)(inputs)[0, 0] == pytest.approx(
        4095 * 512, rel=1e-3
    )
