"""A stored teacher scores pairs here, in the fastest way that its encoder allows."""

from collections.abc import Callable

import orjson
import pyarrow as pa
from numpy import ndarray

from relext_core.models.kinds import Compute
from relext_core.models.stored import Stored
from relext_core.models.teacher.markers import Marker
from relext_core.models.teacher.packed import PackedEncoder, can_pack
from relext_core.text.windows import Windows


class TeacherScorer:
    """This scores pairs with a stored teacher, in int8, bfloat16 or float32."""

    _scores: Callable[[Windows], ndarray]

    def __init__(self, stored: Stored, compute: Compute) -> None:
        description, self._types = orjson.loads(stored.description), stored.card.types
        self._marker = Marker(orjson.dumps(description["tokenizer"]).decode())
        if not compute.arithmetic:
            from relext_core.models.devices import fast_arithmetic

            compute = compute._replace(arithmetic=fast_arithmetic(compute.device))
        if compute.arithmetic == "int8" and can_pack(description["config"]):
            self._scores = PackedEncoder(stored.arrays, description["config"]).scores
        else:
            from relext_core.models.teacher.encoder import restored

            self._scores = restored(stored, description["config"], compute)

    def __call__(self, pairs: pa.RecordBatch) -> ndarray:
        return self._scores(self._marker.windows_of(pairs, self._types))
