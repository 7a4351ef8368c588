"""The preset `features` is trained, stored and run here."""

from dataclasses import asdict, replace
from importlib.util import find_spec

import numpy as np
import orjson
import pyarrow as pa
from numpy import ndarray

from relext_core.errors import RelextError, missing_extra
from relext_core.models.kinds import Compute
from relext_core.models.stored import Stored
from relext_core.papers.classifiers import Codes, arrays_of, fitted_classifier, scores_of
from relext_core.papers.coding import ORDERED, Coding, coding_of
from relext_core.papers.features import NAMES, Extractor
from relext_core.papers.selection import cfs_subset
from relext_core.papers.whole_words import stored_vectors, vector_arrays
from relext_core.text import strings
from relext_core.text.windows import spans_in_order
from relext_core.training.examples import Examples, Trainer
from relext_core.training.trainers import Setup

_PAIRS_AT_ONCE = 4096
_MOST_VOTES = 400_000_000  # pairs times classes times trees, at about 10 bytes each


def _turned_round(examples: Examples) -> ndarray:
    """Mask the unrelated pairs that are related the other way round, with the same features."""
    pairs, related = examples.pairs, examples.targets.classes[:, 0] > 0
    texts = strings.hashes(pairs["text"].dictionary_decode()).view(np.int64)
    owners = np.unique([texts, *spans_in_order(pairs)[1]], axis=1, return_inverse=True)[1].ravel()
    return ~related & np.isin(owners, owners[related])


def feature_trainer(setup: Setup) -> Trainer:
    """Parse the examples once, and return the trainer of a classifier of their features."""
    method, examples, vectors = setup.method, setup.examples, setup.vectors
    origin, reporter = setup.run.origin, setup.run.reporter
    if not find_spec("sklearn"):
        raise missing_extra("The feature classifier", "papers")
    most = _MOST_VOTES // (len(examples.pairs) * len(examples.classes))
    if method.classifier != "bayes" and most < (
        method.trees if method.classifier == "forest" else 1
    ):
        raise RelextError(
            f"With this many pairs and relations, there is memory for {most} trees. Pass "
            "--variant trees=N with a lower N, or classifier=bayes, or train on a sample."
        )
    extractor = Extractor(method.parser, vectors, examples.types)
    with reporter.task("Parsing the training data"):
        features = extractor(examples.pairs)
    card = replace(setup.card, classes=replace(examples.classes, multi_label=False))
    usable = ~_turned_round(examples)

    def trained(name: str, hold_out: bool) -> Stored:
        kept = np.flatnonzero(usable & ~(examples.held_out & hold_out))
        # A pair with several relations is an example of each.
        classes = examples.targets.classes[kept]
        rows, labels = np.unique([kept.repeat(classes.shape[1]), classes.ravel()], axis=1)
        with reporter.task(name):
            coding = coding_of(features.take(kept), method.clusters, origin.seed)
            values = coding.codes(features)[rows]
            chosen = cfs_subset(values, labels) if method.features == "cfs" else range(len(NAMES))
            codes = Codes(values[:, chosen], coding.sizes[chosen], ORDERED[chosen])
            classifier = fitted_classifier(method, codes, labels, origin.seed)
        arrays = arrays_of(classifier, codes, len(examples.classes)) | vector_arrays(vectors)
        description = {
            "method": asdict(method),
            "features": [NAMES[at] for at in chosen],
            "words": coding.words,
            "pieces": vectors.vocabulary.pieces,
        }
        arrays |= {"edges": coding.edges, "centres": coding.centres}
        return Stored(card, arrays, orjson.dumps(description))

    return trained


class FeatureScorer:
    """This scores pairs with a stored feature classifier, parsing them with spaCy."""

    def __init__(self, stored: Stored, compute: Compute | None = None) -> None:
        description, arrays = orjson.loads(stored.description), stored.arrays
        self.names: list[str] = description["features"]
        self.coding = Coding(description["words"], arrays["edges"], arrays["centres"])
        vectors = stored_vectors(arrays, description["pieces"])
        self._extractor = Extractor(description["method"]["parser"], vectors, stored.card.types)
        self._arrays, self._classes = arrays, len(stored.card.classes)

    def codes(self, pairs: pa.RecordBatch) -> ndarray:
        """Return the codes of all 27 features, chosen or not."""
        starts = range(0, max(len(pairs), 1), _PAIRS_AT_ONCE)
        parts = (self._extractor(pairs[start : start + _PAIRS_AT_ONCE]) for start in starts)
        return np.concatenate([self.coding.codes(features) for features in parts])

    def __call__(self, pairs: pa.RecordBatch) -> ndarray:
        codes = self.codes(pairs).take([NAMES.index(name) for name in self.names], axis=1)
        return scores_of(self._arrays, codes, self._classes)
