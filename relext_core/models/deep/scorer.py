"""A stored deep student scores pairs here, in 8-bit integers and without PyTorch."""

import numpy as np
import orjson
import pyarrow as pa
from numpy import ndarray

from relext_core.models.deep.steps import class_scores
from relext_core.models.document.integers import IntegerOperations
from relext_core.models.kinds import Compute
from relext_core.models.stored import Stored
from relext_core.text.pieces import Vocabulary
from relext_core.text.windows import Windows, take_windows, windows_of

_CHUNK = 256  # pairs, whose states stay in the cache


class DeepScorer:
    """Threads may share a scorer, and a pair's scores do not depend on its batch."""

    def __init__(self, stored: Stored, compute: Compute | None = None) -> None:
        assert stored.card.shape
        self._shape, self._card, arrays = stored.card.shape, stored.card, stored.arrays
        self._vocabulary = Vocabulary(orjson.loads(stored.description), arrays["characters"])
        own = (name for name in arrays if name.startswith(("layers.", "tables.")))
        weights = {name: arrays[name].astype(np.float32) for name in own}
        self._do = IntegerOperations(weights, arrays["vectors"])

    def scores(self, windows: Windows) -> ndarray:
        """Return a row of scores for each window."""
        count = len(windows.bounds)
        scores = np.empty((count, len(self._card.classes)), np.float32)
        for start in range(0, count, _CHUNK):
            some = take_windows(windows, rows := np.arange(start, min(start + _CHUNK, count)))
            scores[rows] = class_scores(self._do, some, some.traits)
        return scores

    def __call__(self, pairs: pa.RecordBatch) -> ndarray:
        return self.scores(windows_of(pairs, self._vocabulary, self._shape, self._card.types))
