"""From a method's settings to its trainer."""

from relext_core.errors import RelextError
from relext_core.papers.feature_model import feature_trainer
from relext_core.papers.mixcnn_model import paper_trainer
from relext_core.papers.settings import Method, Paper
from relext_core.text.vectors import Vectors
from relext_core.training.examples import Examples, Trainer
from relext_core.training.train import Run

MOST_PAIRS = 200_000


def trainer_of(method: Method, examples: Examples, vectors: Vectors, run: Run) -> Trainer:
    if len(examples.pairs) > MOST_PAIRS:
        raise RelextError(
            f"--preset {run.origin.preset} trains on at most {MOST_PAIRS:,} pairs, not "
            f"{len(examples.pairs):,}. Pass a sample, or --preset quick."
        )
    if isinstance(method, Paper):
        return paper_trainer(method, examples, vectors, run)
    return feature_trainer(method, examples, vectors, run.origin, run.reporter)
