"""Turn the labels of pairs into the classes that training and calibration need."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from relext_core.mentions.dataset import true_answers
from relext_core.models.card import Classes
from relext_core.models.decisions import allowed_sides
from relext_core.text.windows import e2_comes_first


class Targets(NamedTuple):
    """Targets hold each pair's true classes, and which of its mentions may be the subject."""

    classes: ndarray  # a row a pair: its classes, repeated to fill the row
    sides: ndarray

    def take(self, rows: ndarray) -> Targets:
        """Return the targets of these rows."""
        return Targets(self.classes[rows], self.sides[rows])


def targets_of(pairs: pa.RecordBatch, classes: Classes) -> Targets:
    """Return the targets of labelled pairs. A relation that has no class counts as none."""
    number = {name: at for at, name in enumerate(classes.relations)}
    rows = [
        sorted(
            1 + 2 * number[name] + (reverse != swapped)
            for name, reverse in answer
            if name in number
        )
        or [0]
        for answer, swapped in zip(
            true_answers(pairs, classes.relations), e2_comes_first(pairs).tolist(), strict=True
        )
    ]
    width = max(map(len, rows))
    return Targets(np.array([(row * width)[:width] for row in rows]), allowed_sides(pairs))
