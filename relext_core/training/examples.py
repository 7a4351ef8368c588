"""Labelled pairs become classes and targets here, and some are held out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.errors import RelextError
from relext_core.mentions.dataset import merge_repeats, true_answers, usual_spellings
from relext_core.models.card import Classes
from relext_core.models.relations import Relations
from relext_core.models.stored import Stored
from relext_core.models.targets import Targets, targets_of
from relext_core.text import strings
from relext_core.text.spelling import normal_names

MOST_RELATIONS = 2000
_MULTI_LABEL_SHARE = 0.02  # below this, two labels on one pair are taken for noise
_LEAST_HELD_OUT, _MOST_HELD_OUT = 20, 20_000
_SMALL_SET, _SMALL_SET_HELD_OUT = 2000, 0.25

# Trains a model from the start, given its task's name and whether to hold pairs out.
Trainer = Callable[[str, bool], Stored]


@dataclass(frozen=True)
class Examples:
    """A teacher and its student share this split, so both are calibrated on pairs new to them."""

    pairs: pa.RecordBatch
    classes: Classes
    targets: Targets
    held_out: ndarray  # a mask

    @property
    def types(self) -> tuple[str, ...]:
        """Return the entity types of the pairs."""
        return self.classes.relations.entity_types

    @property
    def are_names(self) -> bool:
        """Return whether most mentions have a capital or a digit, as names and dates do."""
        texts, rows = self.pairs["text"].dictionary, self.pairs["text"].indices.to_numpy()
        ends = "start", "end"
        mentions = [
            strings.slices(texts, rows, *(self.pairs[f"{side}_{end}"].to_numpy() for end in ends))
            for side in ("e1", "e2")
        ]
        marked = pc.match_substring_regex(pa.chunked_array(mentions), r"[\p{Lu}\pN]")
        return bool(pc.mean(marked).as_py() > 0.7)

    @property
    def is_small(self) -> bool:
        """Return whether there are too few pairs to leave any out of the final model."""
        return len(self.pairs) < _SMALL_SET


def classes_of(pairs: pa.RecordBatch) -> Classes:
    """Return the relations and types of labelled pairs, and whether they are multi-label."""
    relations = usual_spellings(pairs)
    counts = np.array([len(answer) for answer in true_answers(pairs, relations)])
    if not relations:
        raise RelextError("Every pair is labelled as unrelated, so there is no relation to learn.")
    if len(relations) > MOST_RELATIONS:
        raise RelextError(
            f"There are {len(relations):,} different labels; the limit is {MOST_RELATIONS:,}. "
            "Check which column is read as the label, with: relext check FILE"
        )
    types = strings.counts(pairs["e1_type"]) + strings.counts(pairs["e2_type"])
    return Classes(
        relations=Relations.of(relations, sorted(name for name, _ in types.most_common(1000))),
        has_none=bool((counts == 0).any()),
        multi_label=bool((counts > 1).sum() > _MULTI_LABEL_SHARE * (counts > 0).sum()),
    )


def examples_of(pairs: pa.RecordBatch, held_out: float, seed: int) -> Examples:
    """Merge repeated pairs and hold out the share `held_out`, or a quarter of a small set."""
    pairs = merge_repeats(pairs)
    classes = classes_of(pairs)
    targets = targets_of(pairs, classes)
    share = _SMALL_SET_HELD_OUT if len(pairs) < _SMALL_SET else held_out
    mask = _held_out_rows(pairs, targets.classes, share, seed)
    return Examples(pairs, classes, targets, mask)


def _joined(keys: ndarray, sentences: ndarray) -> ndarray:
    """Return each row's key, or the least of those that shared sentences connect it with."""
    distinct, numbers = np.unique(keys, return_inverse=True)
    _, firsts, copies = np.unique(sentences, return_index=True, return_inverse=True)
    twins, roots = numbers[firsts[copies]], np.arange(len(distinct))
    while (roots[numbers] != roots[twins]).any():
        ends = np.stack([roots[numbers], roots[twins]])
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return distinct[roots[numbers]]


def _held_out_rows(pairs: pa.RecordBatch, targets: ndarray, share: float, seed: int) -> ndarray:
    """Return a mask that keeps each document, and each repeated sentence, on one side.

    Every class keeps an example in training. Too few rows to learn from hold out none.
    """
    texts, rows = pairs["text"].dictionary, pairs["text"].indices.to_numpy()
    own = strings.hashes(texts, seed)[rows]
    sentences = strings.hashes(normal_names(pc.utf8_trim_whitespace(texts)))[rows]
    documents = np.where(pairs["document"].is_valid(), strings.hashes(pairs["document"], seed), own)
    for keys in (documents, own):  # if one document is nearly everything, split it by sentence
        _, groups, sizes = np.unique(
            _joined(keys, sentences), return_inverse=True, return_counts=True
        )
        if sizes.max() <= len(pairs) / 2:
            break
    wanted = min(share * len(pairs), _MOST_HELD_OUT)
    fitting = sizes <= wanted
    chosen = fitting & (np.cumsum(sizes * fitting) - sizes < wanted)
    unlearned = ~np.isin(targets, targets[~chosen[groups]]).all(axis=1)
    chosen[groups[unlearned]] = False
    return chosen[groups] & (sizes[chosen].sum() >= _LEAST_HELD_OUT)
