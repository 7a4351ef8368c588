"""Scikit-learn's classifiers become plain arrays, which need no pickle and outlast its versions."""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from relext_core.kernels.jit import kernel
from relext_core.papers.settings import FeatureMethod
from relext_core.text import strings

_LEAST_CHANCE = 0.002  # a pure leaf is not that sure
BAYES_SCALE = 0.3  # the features overlap, so Naive Bayes counts its evidence several times


class Trees(NamedTuple):
    """These are all trees' nodes. A node sends codes from `low` to `high` right, others left."""

    roots: ndarray
    left: ndarray  # negative for a leaf
    right: ndarray
    feature: ndarray
    low: ndarray
    high: ndarray
    votes: ndarray  # where each node's classes and their shares start
    classes: ndarray
    shares: ndarray


class Codes(NamedTuple):
    """Codes hold the examples' coded features, each one's size, and which are ordered."""

    values: ndarray  # a row an example, a column a feature
    sizes: ndarray
    ordered: ndarray

    @property
    def columns(self) -> ndarray:
        """Return where each feature starts among the `questions`, and their number."""
        return strings.offsets_of(np.where(self.ordered, 1, self.sizes))


def questions(codes: Codes) -> Any:
    """Return a sparse column for trees per ordered feature, and per value of the others."""
    from scipy import sparse

    starts = codes.columns
    rows, width = codes.values.shape
    data = np.where(codes.ordered, codes.values, 1).astype(np.float32).ravel()
    columns = (starts[:-1] + codes.values * ~codes.ordered).ravel()
    firsts = np.arange(rows + 1, dtype=np.int32) * width
    return sparse.csr_array((data, columns, firsts), shape=(rows, starts[-1]))


def fitted_classifier(method: FeatureMethod, codes: Codes, labels: ndarray, seed: int) -> Any:
    """Fit the scikit-learn classifier that the method names."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.naive_bayes import CategoricalNB
    from sklearn.tree import DecisionTreeClassifier

    if method.classifier == "bayes":
        bayes = CategoricalNB(alpha=method.smoothing, min_categories=codes.sizes)
        return bayes.fit(codes.values, labels)
    if method.classifier == "tree":
        tree = DecisionTreeClassifier(min_samples_split=method.least_split, random_state=seed)
        return tree.fit(questions(codes), labels)
    forest = RandomForestClassifier(method.trees, random_state=seed, n_jobs=-1)
    return forest.fit(questions(codes), labels)


def arrays_of(classifier: Any, codes: Codes, classes: int) -> dict[str, ndarray]:
    """Return a fitted classifier as the arrays that `scores_of` takes."""
    if not hasattr(classifier, "feature_log_prob_"):
        return _trees_of(classifier, codes)._asdict()
    table, prior = np.zeros((codes.sizes.sum(), classes)), np.full(classes, -np.inf)
    table[:, classifier.classes_] = np.hstack(classifier.feature_log_prob_).T
    prior[classifier.classes_] = classifier.class_log_prior_
    starts = strings.offsets_of(codes.sizes)[:-1]
    return {
        "table": (BAYES_SCALE * table).astype("f"),
        "prior": BAYES_SCALE * prior,
        "starts": starts,
    }


def _trees_of(classifier: Any, codes: Codes) -> Trees:
    trees = [one.tree_ for one in getattr(classifier, "estimators_", [classifier])]
    roots = strings.offsets_of(np.array([tree.node_count for tree in trees]))[:-1]
    left, right, column, threshold = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold")
    )
    root = np.repeat(roots, [tree.node_count for tree in trees])
    starts = codes.columns
    feature = np.searchsorted(starts, np.maximum(column, 0), side="right") - 1
    low = np.where(codes.ordered[feature], np.floor(threshold) + 1, column - starts[feature])
    high = np.where(codes.ordered[feature], codes.sizes[feature], low)
    nodes, classes, shares = [], [], []
    for tree, first in zip(trees, roots, strict=True):
        node, label = np.nonzero(tree.value[:, 0] * (tree.children_left < 0)[:, None])
        nodes.append(first + node)
        classes.append(classifier.classes_[label])
        shares.append(tree.value[node, 0, label] / len(trees))
    votes = strings.offsets_of(np.bincount(np.concatenate(nodes), minlength=len(left)))
    whole = roots, np.where(left < 0, -1, left + root), right + root, feature, low, high, votes
    return Trees._make(
        [
            *(array.astype(np.int32) for array in (*whole, np.concatenate(classes))),
            np.concatenate(shares).astype(np.float32),
        ]
    )


@kernel
def _vote(trees: Trees, codes: ndarray, out: ndarray) -> None:
    for root in trees.roots:
        for row in range(len(codes)):
            node = root
            while trees.left[node] >= 0:
                holds = trees.low[node] <= codes[row, trees.feature[node]] <= trees.high[node]
                node = trees.right[node] if holds else trees.left[node]
            for at in range(trees.votes[node], trees.votes[node + 1]):
                out[row, trees.classes[at]] += trees.shares[at]


def scores_of(arrays: dict[str, ndarray], codes: ndarray, classes: int) -> ndarray:
    """Return the logarithm of each class's chance, to be calibrated."""
    if "table" in arrays:
        logs = sum(
            (arrays["table"][rows] for rows in (codes + arrays["starts"]).T), arrays["prior"]
        )
        return np.maximum(logs - logs.max(axis=1, keepdims=True), -100).astype(np.float32)
    chances = np.zeros((len(codes), classes), np.float32)
    _vote(Trees(*(strings.frozen(arrays[name]) for name in Trees._fields)), codes, chances)
    return np.log(chances + np.float32(_LEAST_CHANCE))
