"""Studies measure a trained model. Each result is a JSON file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from numpy import ndarray
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.manifold import TSNE
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from relext_core import storage
from relext_core.evaluation.evaluator import Slice, evaluate, predicted_answers
from relext_core.evaluation.scoring import Answer
from relext_core.mentions.dataset import read_dataset, true_answers
from relext_core.models.kinds import Compute
from relext_core.models.loading import scorer_of
from relext_core.models.model import Model
from relext_core.models.stored import load
from relext_core.papers.classifiers import Codes
from relext_core.papers.coding import ORDERED
from relext_core.papers.experiments import Plan, Trial
from relext_core.papers.feature_model import FeatureScorer
from relext_core.papers.features import NAMES
from relext_core.papers.mixcnn_model import PaperScorer
from relext_core.papers.selection import relieff_scores
from relext_core.papers.whole_words import mean_vectors, stretches_of
from relext_core.progress import Reporter
from relext_core.settings import ReadOptions
from relext_core.text.windows import FIRST, SECOND

REPRESENTATIONS = {"words": "v(e1) − v(e2)", "ese": "ESE(e1) − ESE(e2)"}


@dataclass(frozen=True)
class Scored:
    """This holds a model's score and answers on the test set."""

    macro_f1: float
    truths: list[str]
    answers: list[str]
    slices: dict[str, Slice]
    features: list[str]


@dataclass(frozen=True)
class Clustered:
    """This holds how well k-means finds the classes, and a t-SNE plot's points."""

    accuracy: list[float]  # of each run
    nmi: list[float]
    points: list[list[float]]
    labels: list[str]  # of the points


def class_name(answer: Answer) -> str:
    """Return an answer's class as SemEval writes it."""
    names = (f"{name}({'e2,e1' if reverse else 'e1,e2'})" for name, reverse in answer)
    return min(names, default="Other")


def _classes(pairs: pa.RecordBatch) -> list[str]:
    return [class_name(answer) for answer in true_answers(pairs, ())]


def _scores(plan: Plan, trial: Trial) -> Scored:
    stored, data = load(trial.folder), read_dataset(plan.test, ReadOptions())
    model = Model(stored.card, scorer := scorer_of(stored, Compute(plan.device)))
    result = evaluate(model, data)
    return Scored(
        macro_f1=result.scores.macro_f1,
        truths=[class_name(one) for one in true_answers(data.pairs, model.relations)],
        answers=[class_name(one) for one in predicted_answers(result.decisions, model.relations)],
        slices=result.slices,
        features=scorer.names if isinstance(scorer, FeatureScorer) else [],
    )


def cluster_accuracy(labels: ndarray, clusters: ndarray) -> float:
    """Return the accuracy with each cluster matched to one class, so as to get most right."""
    table = contingency_matrix(labels, clusters)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(labels))


def _clustered(points: ndarray, names: list[str], plan: Plan) -> Clustered:
    classes, labels = np.unique(names, return_inverse=True)
    runs = [
        KMeans(len(classes), n_init=1, random_state=seed).fit_predict(points)
        for seed in range(plan.effort.clusterings)
    ]
    shown = np.random.default_rng(0).permutation(len(points))[: plan.effort.points]
    plane = TSNE(perplexity=min(30, len(shown) / 3), random_state=0).fit_transform(points[shown])
    return Clustered(
        accuracy=[cluster_accuracy(labels, run) for run in runs],
        nmi=[normalized_mutual_info_score(labels, run, average_method="geometric") for run in runs],
        points=plane.round(2).tolist(),
        labels=[names[at] for at in shown],
    )


def _clusters(plan: Plan, trial: Trial) -> dict[str, Clustered]:
    """Cluster the pairs of each data set in each representation."""
    scorer, results = PaperScorer(load(trial.folder), Compute(plan.device)), {}
    for part, path in (("training", plan.train), ("test", plan.test)):
        pairs = read_dataset(path, ReadOptions()).pairs
        stretches = stretches_of(pairs, scorer.vectors.vocabulary.characters)
        first, second = (
            mean_vectors([s[at] for s in stretches], scorer.vectors) for at in (FIRST, SECOND)
        )
        for name, points in (("words", first - second), ("ese", scorer.entity_differences(pairs))):
            results[f"{part} {name}"] = _clustered(points, _classes(pairs), plan)
    return results


def _ranking(plan: Plan, trial: Trial) -> dict[str, float]:
    scorer, pairs = (
        FeatureScorer(load(trial.folder)),
        read_dataset(plan.train, ReadOptions()).pairs,
    )
    pairs = pairs.take(np.random.default_rng(0).permutation(len(pairs))[: plan.effort.ranked])
    codes = Codes(scorer.codes(pairs), scorer.coding.sizes, ORDERED)
    labels = np.unique(_classes(pairs), return_inverse=True)[1]
    return dict(zip(NAMES, relieff_scores(codes, labels).tolist(), strict=True))


def run_study(plan: Plan, study: str, trial: Trial, reporter: Reporter) -> None:
    """Measure a trial's "scores", "clusters" or "ranking", and store the result."""
    measure = {"scores": _scores, "clusters": _clusters, "ranking": _ranking}[study]
    with reporter.task(f"Measuring {study}"):
        result = measure(plan, trial)
    if isinstance(result, Scored):
        seed = trial.job.options.seed
        reporter.remark(f"{trial.name}, seed {seed}: the test macro-F1 is {result.macro_f1:.2f}.")
    storage.write_bytes(plan.result_path(study, trial), orjson.dumps(result))


def result_of(plan: Plan, study: str, trial: Trial) -> dict[str, Any]:
    """Read the result that `run_study` stored."""
    return orjson.loads(storage.read_bytes(plan.result_path(study, trial)))
