"""The preset `paper` is trained, stored and run here."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np
import orjson
import pyarrow as pa
import torch
from numpy import ndarray
from torch import Tensor

from relext_core.models.devices import device_named
from relext_core.models.kinds import Compute
from relext_core.models.relations import Relations
from relext_core.models.stored import Stored
from relext_core.papers.mixcnn import PublishedMixCNN
from relext_core.papers.settings import Paper
from relext_core.papers.whole_words import stored_vectors, vector_arrays, word_vectors, word_windows
from relext_core.text.windows import Windows
from relext_core.training.examples import Trainer
from relext_core.training.trainers import Setup, fitted, seeded

_PAIRS_AT_ONCE = 256


def paper_trainer(setup: Setup) -> Trainer:
    """Return the trainer of the published MixCNN, which reads whole words and no types."""
    method, examples, vectors, run = setup.method, setup.examples, setup.vectors, setup.run
    windows, words = word_windows(examples.pairs, vectors.vocabulary.characters, method.margin)
    untyped = replace(examples.classes, relations=Relations.of(examples.classes.relations))
    card = replace(setup.card, classes=untyped)
    description = {"method": asdict(method), "words": words, "pieces": vectors.vocabulary.pieces}

    def trained(name: str, hold_out: bool) -> Stored:
        with seeded(run):
            network = PublishedMixCNN(method, word_vectors(words, vectors), len(card.classes))
            network = fitted(
                network, examples, windows, method.schedule, run, name=name, hold_out=hold_out
            )
        arrays = {key: value.cpu().half().numpy() for key, value in network.state_dict().items()}
        arrays["tuning"] *= network.tuning_scale
        return Stored(card, arrays | vector_arrays(vectors), orjson.dumps(description))

    return trained


class PaperScorer:
    """This scores pairs with a stored model of the preset `paper`."""

    def __init__(self, stored: Stored, compute: Compute) -> None:
        description, arrays = orjson.loads(stored.description), stored.arrays
        self._method, self._tuning = Paper(**description["method"]), arrays["tuning"]
        self.vectors = stored_vectors(arrays, description["pieces"])
        self._tuned = {word: row for row, word in enumerate(description["words"])}
        # The network is handed each batch's vectors, so it holds none.
        none = np.zeros((0, self._tuning.shape[1]), np.float32)
        with torch.random.fork_rng([]):
            network = PublishedMixCNN(self._method, none, len(stored.card.classes))
        weights = arrays | {"tuning": none}
        network.load_state_dict({key: torch.tensor(weights[key]) for key in network.state_dict()})
        # In double precision, so that a batch's shape cannot change a confidence.
        self._network = network.eval().to(device_named(compute.device), torch.double)

    @torch.inference_mode()
    def _run(self, step: Callable[[Windows, Tensor], Tensor], pairs: pa.RecordBatch) -> ndarray:
        parts, characters = [], self.vectors.vocabulary.characters
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            some = pairs[start : start + _PAIRS_AT_ONCE]
            windows, words = word_windows(some, characters, self._method.margin)
            tuning = self._tuning[[self._tuned.get(word, 0) for word in words]]
            table = word_vectors(words, self.vectors) + tuning
            tokens = torch.tensor(table[windows.pieces]).to(self._network.vectors)
            parts.append(step(windows, tokens).float().cpu().numpy())
        return np.concatenate(parts)

    def __call__(self, pairs: pa.RecordBatch) -> ndarray:
        if not len(pairs):
            return np.zeros((0, self._network.output.out_features), np.float32)
        return self._run(self._network, pairs)

    def entity_differences(self, pairs: pa.RecordBatch) -> ndarray:
        """Return the ESE of each pair's earlier mention, less that of the later."""
        semantics = self._network.entity_semantics
        return self._run(lambda *inputs: torch.sub(*semantics(*inputs)), pairs)
