"""Soft labels are the teacher's scores of pairs. They are stored a part at a time."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import safetensors.numpy

from relext_core import storage
from relext_core.models.model import Scorer
from relext_core.progress import Reporter
from relext_core.settings import Recipe, Teaching
from relext_core.text.vectors import Vectors
from relext_core.text.windows import Windows, join_windows, windows_of
from relext_core.training.augment import Augmenter, Parts, pairs_of, parts_of
from relext_core.training.examples import Examples
from relext_core.training.trainers import SoftLabels

PART_PAIRS = 10_000
_MOST_SCORES = 200_000_000  # held in memory
_LEAST_AUGMENTED = 2000
_SURPLUS = 3  # transfer pairs read for each one kept
_WORDS_BEYOND = 2  # that the teacher reads outside the student's window
_TELLING_CHANGE = 0.06  # of the teacher's relations; a wide context costs two fifths of the speed
_PROBES, _LEAST_PROBES = 4000, 200
_CONTEXT = "context"


def _needed_context(examples: Examples, recipe: Recipe, teacher: Scorer) -> int:
    """Return the wide context if the teacher often answers otherwise with it, else the usual."""
    assert recipe.teaching
    choices = recipe.shape.context, recipe.teaching.wide_context
    pairs = examples.pairs.filter(examples.held_out)[:_PROBES]
    if choices[0] == choices[1] or len(pairs) < _LEAST_PROBES:
        return choices[0]
    narrow, wide = (
        teacher(pairs_of(list(parts_of(pairs, context + _WORDS_BEYOND)))).argmax(1)
        for context in choices
    )
    related = np.count_nonzero(narrow | wide)
    return choices[int(np.count_nonzero(narrow != wide) > _TELLING_CHANGE * related)]


def choose_context(examples: Examples, recipe: Recipe, teacher: Scorer, folder: str) -> None:
    """Choose and store the context once: another device might choose otherwise on resuming."""
    if not storage.is_filled(path := storage.join(folder, _CONTEXT)):
        storage.write_bytes(path, b"%d" % _needed_context(examples, recipe, teacher))


def recipe_of_soft_labels(recipe: Recipe, folder: str) -> Recipe:
    """Return the recipe with the context that `choose_context` stored in a folder."""
    return recipe.with_context(int(storage.read_bytes(storage.join(folder, _CONTEXT))))


@dataclass(frozen=True)
class Distiller:
    """A distiller chooses the pairs that a student learns from, and has them scored."""

    examples: Examples
    vectors: Vectors
    recipe: Recipe
    seed: int

    @property
    def _teaching(self) -> Teaching:
        assert self.recipe.teaching
        return self.recipe.teaching

    @property
    def _context(self) -> int:
        return self.recipe.shape.context + _WORDS_BEYOND

    @property
    def _room(self) -> int:
        return _MOST_SCORES // len(self.examples.classes)

    def sample(self, batches: Iterable[pa.RecordBatch]) -> list[Parts]:
        """Draw distinct pairs from the start of some text, none in a held-out sentence."""
        most = min(self._teaching.most_transfer, self._room // 2)
        held_out = self.examples.pairs["text"].filter(self.examples.held_out).dictionary_decode()
        found: dict[Parts, None] = {}
        for pairs in batches:
            known = pc.is_in(pairs["text"].dictionary, held_out).take(pairs["text"].indices)
            found |= dict.fromkeys(parts_of(pairs.filter(pc.invert(known)), self._context))
            if len(found) >= _SURPLUS * most:
                break
        return random.Random(self.seed).sample(list(found), min(most, len(found)))

    def label_pairs(
        self, teacher: Scorer, transfer: list[Parts], folder: str, reporter: Reporter
    ) -> None:
        """Store the teacher's scores of transfer and augmented pairs, skipping finished parts."""
        examples, kept = self.examples, ~self.examples.held_out
        wanted = max(self._teaching.augmented_per_pair * int(kept.sum()), _LEAST_AUGMENTED)
        total = min(len(transfer) + min(wanted, self._teaching.most_augmented), self._room)
        augmenter = Augmenter(
            examples.pairs.filter(kept),
            examples.targets.classes[kept, 0],
            self.vectors,
            self._context,
        )
        with reporter.task("Labelling pairs with the teacher", total) as advance:
            for start in range(0, total, PART_PAIRS):
                end = min(start + PART_PAIRS, total)
                path = storage.join(folder, f"part-{start:09}.safetensors")
                if not storage.is_filled(path):
                    parts = transfer[start:end]
                    parts += augmenter.make(end - start - len(parts), f"{self.seed} {start}")
                    pairs = pairs_of(parts)
                    windows = windows_of(
                        pairs, self.vectors.vocabulary, self.recipe.shape, examples.types
                    )
                    arrays = windows._asdict() | {"scores": teacher(pairs).astype(np.float16)}
                    storage.write_bytes(path, safetensors.numpy.save(arrays))
                advance(end, "")


def read_soft_labels(folder: str) -> SoftLabels:
    """Read and join all parts of the soft labels in a folder."""
    names = [name for name in storage.names_in(folder) if name.startswith("part-")]
    parts = [safetensors.numpy.load(storage.read_bytes(storage.join(folder, n))) for n in names]
    scores = np.concatenate([part.pop("scores") for part in parts])
    return SoftLabels(join_windows([Windows(**part) for part in parts]), scores)
