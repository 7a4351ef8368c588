"""Write one page with each figure of the papers beside ours."""

from base64 import b64encode
from collections import defaultdict
from dataclasses import asdict
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from relext_core import storage
from relext_core.evaluation.report import write_page
from relext_core.models.card import read_card
from relext_core.papers import experiments, plots, published
from relext_core.papers.experiments import WHOLE, Plan
from relext_core.papers.features import KINDS
from relext_core.papers.studies import REPRESENTATIONS, Clustered, Scored, result_of


class Finding(NamedTuple):
    """A finding sets a gain that a paper claims beside the one that we measure."""

    claim: str
    published: float
    ours: float  # the mean gain in F1
    verdict: str


def finding(claim: str, gain: float, better: list[float], *others: list[float]) -> Finding:
    """Judge a claim. It holds only if the worst seed beats the best seed of each other model."""
    ours = fmean(better) - max(map(fmean, others))
    verdict = "Unclear: the seeds overlap" if ours > 0 else "Does not hold"
    return Finding(claim, gain, ours, "Holds" if min(better) > max(map(max, others)) else verdict)


def _findings(f1: dict[str, list[float]]) -> list[Finding]:
    sub, context, merged = (
        "The sub-sentence beats the whole sentence (RPE, RPE1)",
        "Context beats the bare entity vector (ESE, ESE1)",
        "The merged model beats both parts (RPE + ESE, the better part)",
    )
    return [
        finding(sub, published.SUB_SENTENCE_GAIN, f1["RPE"], f1["RPE1"]),
        finding(context, published.CONTEXT_GAIN, f1["ESE"], f1["ESE1"]),
        finding(merged, published.MERGING_GAIN, f1[WHOLE], f1["RPE"], f1["ESE"]),
    ]


def _measures(result: Scored, average: str | None, classes: list[str]) -> Any:
    """Return precision, recall and F1."""
    return precision_recall_fscore_support(
        result.truths, result.answers, labels=classes, average=average, zero_division=0
    )[:3]


def write_comparison(plan: Plan) -> str:
    """Write the page and return its path. Its pictures are inside it, and beside it too."""
    runs: dict[str, list[Scored]] = defaultdict(list)
    for trial in plan.trials:
        runs[trial.name].append(Scored(**result_of(plan, "scores", trial)))
    f1 = {name: [one.macro_f1 for one in seeds] for name, seeds in runs.items()}
    first, whole = plan.first(WHOLE), runs[WHOLE][0]
    clusters = {key: Clustered(**one) for key, one in result_of(plan, "clusters", first).items()}
    ranking = result_of(plan, "ranking", plan.first("tree all"))
    classes = sorted(set(whole.truths), key=lambda name: (name == "Other", name))
    shares = confusion_matrix(whole.truths, whole.answers, labels=classes, normalize="true").T
    pictures = {
        "tsne": plots.tsne_plots(clusters, classes),
        "confusions": plots.confusion_plot(shares, classes),
    }
    origin = read_card(first.folder)[0].origin
    by_class = np.transpose(_measures(runs["tree all"][0], None, classes))
    page = write_page(
        "papers/comparison.html",
        plan.out,
        title="Two papers on SemEval-2010 task 8, and what relext finds",
        plan=plan,
        experiments=experiments,
        published=published,
        fmean=fmean,
        spread=np.std,
        origin=origin,
        method=asdict(first.job.method),
        runs=runs,
        f1=f1,
        findings=_findings(f1),
        slices=whole.slices,
        recalls=sorted(zip(shares.diagonal(), classes, strict=True)),
        clusters=clusters,
        representations=REPRESENTATIONS,
        pictures={name: b64encode(png).decode() for name, png in pictures.items()},
        measures=lambda name, average: _measures(runs[name][0], average, classes),
        by_class=dict(zip(classes, by_class, strict=True)),
        ranking=sorted(ranking.items(), key=lambda item: -item[1]),
        agreement=spearmanr([ranking[n] for n in published.RELIEFF], [*published.RELIEFF.values()])[
            0
        ],
        kinds=KINDS,
    )
    for name, png in pictures.items():
        storage.write_bytes(storage.join(plan.out, f"papers-{name}.png"), png)
    return page
