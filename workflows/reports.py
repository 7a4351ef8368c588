"""What the commands print is worded here."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from kb.rdf.prefixes import property_term
from relext_core import storage
from relext_core.console import printable
from relext_core.progress import counted, listed
from workflows.settings import BuildRequest

if TYPE_CHECKING:
    from kb.build.manifest import Manifest
    from relext_core.evaluation.end_to_end import EndToEnd
    from relext_core.evaluation.evaluator import Evaluation
    from relext_core.evaluation.inspection import Inspection
    from relext_core.evaluation.scoring import Score

# Choosing the ten first takes seconds on a million facts, where joining them all takes a minute.
_QUERY = """SELECT ?subject ?relation ?object ?confidence WHERE {
    { SELECT * { ?fact kb:confidence ?confidence } ORDER BY DESC(?confidence) LIMIT 10 }
    ?fact rdf:subject/rdfs:label ?subject ; rdf:predicate/rdfs:label ?relation ; rdf:object ?value .
    OPTIONAL { ?value rdfs:label ?name } BIND(COALESCE(?name, ?value) AS ?object)
  } ORDER BY DESC(?confidence)"""


def _invitation(out: str) -> str:
    folder = shlex.quote(storage.shown(out))
    return f"Explore it with `relext serve {folder}`, or try:\n  relext query {folder} '{_QUERY}'"


def up_to_date(out: str) -> str:
    """Return the message for a build that had nothing to do."""
    return f"{storage.shown(out)} is up to date. {_invitation(out)}"


def defaults_used(request: BuildRequest, model: str, *, is_kept: bool) -> Iterator[str]:
    """Yield a remark for each thing that a build used, or ignored, without being told to."""
    if is_kept:
        sources = (
            "the corpus and the verdicts as they were"
            if request.judgements and request.adapts
            else "the corpus as it was"
        )
        yield f"Kept the model that learnt from {sources}. To train again: --retrain"
    if request.model and request.train_on:
        yield "--train-on is for training, so --model ignores it."
    if model and not request.model:
        yield f"The corpus is raw text, so the model was {model}. For your own: --train or --model."
    if not (request.trains or model):
        yield "The model was trained on the bundled example. For your own: --train or --model."
    if not request.corpus:
        yield "The corpus was the bundled example. For your own: --corpus."


def _read(counts: dict[str, int]) -> str:
    files, pairs = counted(counts["files"], "file"), counted(counts["pairs"], "pair")
    if counts["documents"]:
        sentences = counted(counts["sentences"], "sentence")
        read = f"{counted(counts['documents'], 'document')} in {files}: {sentences}"
    else:
        rows = counted(counts["rows_read"], "row")
        read = f"{rows} in {files}: {counts['rows_classified']:,} classified"
    return f"Read {read} ({pairs}), {counts['rows_rejected']:,} rejected."


def built(
    manifest: Manifest, previous: Manifest | None, out: str, gone: int, *, has_judgements: bool
) -> str:
    """Return a finished build's summary: what was read, kept, gone and found."""
    counts = manifest.counts
    lines = [_read(counts), *manifest.remarks]
    if kept := previous and len(set(previous.shards) & set(manifest.shards)):
        parts = counted(len(manifest.shards), "part")
        lines.insert(1, f"Kept the last build's results for {kept:,} of the corpus's {parts}.")
    if gone:
        lines.insert(1, f"Gone since the last build: {counted(gone, 'file')}.")
    if not has_judgements and previous and (lost := previous.counts.get("judgements_applied")):
        lines.append(
            f"The last build applied {counted(lost, 'judgement')}, and this one none. "
            "To keep them, pass --judgements again."
        )
    dropped = counts["facts_below_min_confidence"]
    below = f"{dropped:,} fell below confidence {manifest.min_confidence:g}"
    if wrong := counts["facts_of_wrong_types"]:
        below += f", and {wrong:,} had types that --relations rules out"
    if not counts["facts"]:
        why = below if counts["evidence"] else "no relation was found"
        return "\n".join([*lines, f"Built {storage.shown(out)} with no facts: {why}."])
    entities = counted(counts["entities"], "entity", "entities")
    size = f"{counted(counts['facts'], 'fact')} about {entities}"
    return "\n".join([*lines, f"Built {storage.shown(out)}: {size}; {below}.", _invitation(out)])


def misnamed_relations(sparql: str, manifest: Manifest) -> Iterator[str]:
    """Yield a remark for each `rel:` of a query that matches nothing, as it has another IRI."""
    for name in dict.fromkeys(re.findall(r"(?<![\w:-])rel:([\w-]+)", sparql)):
        for label, iri in manifest.properties.items():
            is_own = iri == f"{manifest.base_iri}relation/{name}"
            if label.replace(" ", "_") == name and not is_own:
                term = property_term(iri)
                yield f'rel:{name} matches nothing here. For "{label}", write {term}.'


def _from_raw_text(raw: EndToEnd) -> dict[str, Score]:
    return {"mentions": raw.mentions, "facts": raw.facts_from(0.5)}


def evaluation_json(evaluation: Evaluation, raw: EndToEnd | None = None) -> dict[str, Any]:
    """Return the scores as `relext evaluate --json` prints them."""
    scores = evaluation.scores
    return {
        "pairs": scores.pairs,
        "macro_f1": scores.macro_f1,
        "micro_f1": scores.micro.f1,
        "precision": scores.micro.precision,
        "recall": scores.micro.recall,
        "accuracy": scores.accuracy,
        "calibration_error": evaluation.calibration_error,
        "unseen_labels": evaluation.unseen_labels,
        "relations": {name: asdict(one) for name, one in scores.relations.items()},
        "slices": {name: asdict(one) for name, one in evaluation.slices.items()},
        "raw_text": raw and {name: asdict(one) for name, one in _from_raw_text(raw).items()},
    }


def evaluation_text(evaluation: Evaluation, raw: EndToEnd | None = None) -> str:
    """Return the scores as tables for people."""
    from relext_core.evaluation.evaluator import SLICES

    scores = evaluation.scores
    rows = [*scores.relations.items(), ("All (micro)", scores.micro)]
    if raw:
        rows += [(f"From raw text: {name}", one) for name, one in _from_raw_text(raw).items()]
    width = max(len(name) for name, _ in rows)
    lines = [f"{'':{width}}  Precision  Recall     F1  Support"]
    lines += [
        f"{name:{width}}  {s.precision:9.2f}  {s.recall:6.2f} {s.f1:6.2f}  {s.support:7,}"
        for name, s in rows
    ]
    lines += ["", f"{'':24}  Accuracy  Answered none    Pairs"]
    lines += [
        f"{SLICES[name]:24}  {s.accuracy:8.2f}  {s.answered_none:13.2f}  {s.pairs:7,}"
        for name, s in evaluation.slices.items()
    ]
    lines += [
        "",
        f"Macro-F1 (SemEval's official score): {scores.macro_f1:.2f}",
        f"Accuracy: {scores.accuracy:.2f} of {counted(scores.pairs, 'pair')}",
        f"Calibration error: {evaluation.calibration_error:.3f}",
    ]
    if evaluation.unseen_labels:
        lines.append(
            f"Never seen in training, so counted as misses: {', '.join(evaluation.unseen_labels)}"
        )
    return printable("\n".join(lines))


def inspection_json(found: Inspection) -> dict[str, Any]:
    """Return the findings as `relext check --json` prints them."""
    return {
        "format": found.format,
        "files": found.files,
        "pairs": found.tally.pairs,
        "rejected": found.tally.rows_rejected,
        "labels": dict(found.labels.most_common()),
        "counts": asdict(found.tally),
        "types": dict(found.types.most_common()),
        "unknown_types": found.unknown_types,
        "vector_coverage": found.coverage,
        "examples": found.examples,
        "problems": [asdict(problem) for problem in found.problems.values()],
        "remarks": found.remarks,
    }


def _mention(mention: dict[str, Any]) -> str:
    details = ", ".join(filter(None, [mention["type"], mention["id"]]))
    return mention["name"] + (f" ({details})" if details else "")


def inspection_text(found: Inspection) -> str:
    """Return how a file was read, and its problems, as text for people."""
    tally = found.tally
    lines = [
        f"Format: {found.format}",
        f"Read {counted(tally.rows_read, 'row')} in {counted(found.files, 'file')}: "
        f"{counted(tally.sentences, 'sentence')}, {counted(tally.pairs, 'pair')}, "
        f"{tally.rows_rejected:,} rejected",
    ]
    if found.coverage is not None:
        lines.append(f"Vector coverage: {found.coverage:.1%} of tokens")
    for title, counts in (("Labels", found.labels), ("Entity types", found.types)):
        lines += ["", f"{title}:" if counts else f"{title}: none given"]
        lines += [f"{count:>10,}  {name}" for name, count in counts.most_common(30)]
        if len(counts) > 30:
            lines.append(f"{'':10}  and {len(counts) - 30:,} more")
    if found.unknown_types:
        lines.append(f"Not usual types, so kept as written: {listed(found.unknown_types)}")
    for example in found.examples:
        labels = (
            "" if example["labels"] is None else f"  ->  {', '.join(example['labels']) or 'none'}"
        )
        lines += ["", f"Line {example['line']}: {example['text'][:300]}"]
        lines.append(f"  e1 = {_mention(example['e1'])}, e2 = {_mention(example['e2'])}{labels}")
    for problem in found.problems.values():
        lines += ["", f"{counted(problem.count, 'row')} rejected like this:"]
        lines += [f"  {first}" for first in problem.first]
    return printable("\n".join([*lines, "", *found.remarks]).rstrip())
