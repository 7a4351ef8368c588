"""Users load a `Model`, which turns pairs or tagged sentences into relations."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from copy import copy
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.errors import RelextError
from relext_core.mentions.pairing import form_pairs
from relext_core.mentions.stages import for_the_model
from relext_core.mentions.tally import Batch
from relext_core.models.card import Card, Classes
from relext_core.models.decisions import Decisions, decide
from relext_core.models.evidence import by_role, checked
from relext_core.models.outcomes import unsure_pairs
from relext_core.models.raw_text import RawText
from relext_core.models.replicas import ReplicatedReading
from relext_core.reading.documents import documents_of
from relext_core.reading.source import BLOCK_BYTES, Lines, decoded
from relext_core.reading.text_files import tagged_sentences
from relext_core.schemas import EXTRACTIONS, MENTIONS, PREDICTIONS, batch_of
from relext_core.text import strings
from relext_core.text.entity_types import closest_type
from relext_core.threads import cores, in_order

Scorer = Callable[[pa.RecordBatch], ndarray]  # a row a pair, a column a class

_RAW_BLOCK_BYTES = 1 << 20  # a second or two of work, so that the cores end together
_MOST_SCORES = 1 << 20  # held at once, however many relations there are
_SENTENCES_AT_ONCE = 16_384


class Side(NamedTuple):
    """A side holds the subjects, or the objects, of some decisions. Spans are in code points."""

    names: pa.Array
    starts: ndarray
    ends: ndarray


def sides_of(pairs: pa.RecordBatch, decisions: Decisions) -> tuple[Side, Side]:
    """Return the subjects and the objects of the decisions on these pairs."""
    texts, rows = pairs["text"].dictionary, pairs["text"].indices.to_numpy()[decisions.pairs]
    spans = [
        np.stack(
            [pairs[f"{mention}_{end}"].to_numpy()[decisions.pairs] for end in ("start", "end")]
        )
        for mention in ("e1", "e2")
    ]
    # Subjects, then objects, end to end.
    starts, ends = np.hstack(
        [np.where(decisions.e2_is_subject, *both) for both in (spans[::-1], spans)]
    )
    rows, half = np.tile(rows, 2), len(rows)
    names = strings.slices(texts, rows, starts, ends)
    starts, ends = strings.code_points(texts, np.tile(rows, 2), np.hstack([starts, ends])).reshape(
        2, -1
    )
    subjects, objects = (
        Side(names[at], starts[at], ends[at]) for at in (slice(half), slice(half, None))
    )
    return subjects, objects


class Tuning(NamedTuple):
    """A tuning is what the options of a model's use come to. It is made once for all workers."""

    classes: Classes
    floor: float = 0  # no relation is predicted with less confidence
    cut_off: float = 0  # a pair with less confidence goes to the teacher
    teacher_classes: Classes | None = None
    for_pairs: str = ""  # the options in use that the document part does not have


class Model:
    """A model is safe to share between threads. A pair's result does not depend on its batch."""

    def __init__(
        self,
        card: Card,
        scores: Scorer,
        tuning: Tuning | None = None,
        teacher: Scorer | None = None,
        raw_text: RawText | None = None,
    ) -> None:
        self.card, self.scores, self._teacher = card, scores, teacher
        self._raw_text = raw_text
        self._replicated: ReplicatedReading | None = None
        self.tuning = tuning or Tuning(card.classes)
        self._relations = pa.array(self.relations, pa.string())

    @property
    def relations(self) -> tuple[str, ...]:
        """Return the relations' labels, in the order by which decisions number them."""
        return tuple(self.card.classes.relations)

    def unknown_types(self, pairs: pa.RecordBatch) -> set[str]:
        """Return the pairs' types that a model which uses types has to read as untyped."""
        if not self.card.types:
            return set()
        found = {
            name for side in ("e1", "e2") for name in pairs[f"{side}_type"].unique().to_pylist()
        }
        return {name for name in found if name and not closest_type(name, self.card.types)}

    def classify(self, pairs: pa.RecordBatch, *, assume_related: bool = False) -> Decisions:
        """Decide each pair's relations, passing unsure pairs to the teacher if there is one."""
        size, parts = _MOST_SCORES // len(self.card.classes), []
        for start in range(0, max(len(pairs), 1), size):
            for part in self._decide(pairs[start : start + size], assume_related):
                parts.append(part._replace(pairs=part.pairs + start))
        decisions = Decisions(*map(np.concatenate, zip(*parts, strict=True)))
        return (
            decisions.take(np.argsort(decisions.pairs, kind="stable"))
            if self._teacher
            else decisions
        )

    def _decide(self, pairs: pa.RecordBatch, assume_related: bool) -> list[Decisions]:
        """Return the model's own decisions, then the teacher's."""
        scores, tuning = self.scores(pairs), self.tuning
        choose = partial(decide, assume_related=assume_related, floor=tuning.floor)
        own = choose(scores, pairs, tuning.classes)
        if not (self._teacher and tuning.teacher_classes):
            return [own]
        plain = choose(scores, pairs, tuning.classes, floor=0) if tuning.floor else own
        unsure = unsure_pairs(plain.pairs, plain.confidences, tuning.cut_off)
        hard = pairs.take(unsure)
        taught = choose(self._teacher(hard), hard, tuning.teacher_classes)
        return [own.take(~np.isin(own.pairs, unsure)), taught._replace(pairs=unsure[taught.pairs])]

    @property
    def raw_text(self) -> RawText:
        """Return what finds the pairs of untagged text."""
        assert self._raw_text
        return self._raw_text

    @contextmanager
    def replicated(self, threads: int) -> Iterator[Model]:
        """Yield a copy for this many threads to share, which reads raw text on as many cores."""
        model = copy(self)
        model._replicated = ReplicatedReading(self.raw_text, threads)
        with closing(model._replicated.replicas):
            yield model

    def _paired(self, batch: Batch, assume_related: bool) -> tuple[Batch, Decisions | None]:
        if batch.untagged is None:
            return batch, None
        return (self._replicated or self.raw_text)(batch, assume_related)

    def answer(
        self, batches: Sequence[Batch], *, assume_related: bool = False
    ) -> tuple[list[Batch], pa.RecordBatch, Decisions]:
        """Pair any untagged text, and return the batches, all their pairs and the decisions."""
        found = [self._paired(one, assume_related) for one in batches]
        parts = [batch.pairs for batch, _ in found]
        pairs = pa.concat_batches(parts) if parts[1:] else parts[0]
        if not any(decisions for _, decisions in found):
            return (
                [batch for batch, _ in found],
                pairs,
                self.classify(pairs, assume_related=assume_related),
            )
        each = [
            made or self.classify(batch.pairs, assume_related=assume_related)
            for batch, made in found
        ]
        starts = np.cumsum([0, *map(len, parts)])
        moved = (one._replace(pairs=one.pairs + at) for one, at in zip(each, starts, strict=False))
        return (
            [batch for batch, _ in found],
            pairs,
            Decisions(*map(np.concatenate, zip(*moved, strict=True))),
        )

    def extractions(self, batch: Batch) -> tuple[Batch, pa.RecordBatch, pa.Array]:
        """Pair an untagged batch, and return it, the EXTRACTIONS that count, and their lines."""
        (batch,), pairs, decisions = self.answer([batch])
        decisions = decisions.take(decisions.relations >= 0)
        reasons, is_past = checked(self.card, pairs, decisions)
        decisions = decisions.take(counts := np.asarray(reasons.is_null()))
        rows, chosen = self.predictions(pairs, decisions), pairs.take(decisions.pairs)
        columns = dict(zip(rows.schema.names, rows.columns, strict=True))
        columns |= {name: chosen[name] for name in ("sentence_start", "later_sentence_start")}
        columns["subject"], columns["object"] = by_role(pairs, decisions, "name")
        columns["subject_type"], columns["object_type"] = by_role(pairs, decisions, "type")
        columns |= {"sentence": chosen["text"].dictionary_decode(), "past": is_past[counts]}
        return batch, batch_of(EXTRACTIONS, **columns), chosen["line"]

    def extract(
        self,
        texts: Iterable[str] | pa.Array | pa.ChunkedArray,
        *,
        min_confidence: float = 0.5,
        skip_bad: bool = False,
    ) -> pa.Table:
        """Find the facts in untagged texts, each a document: a row for each, in input order.

        `index` is the position of a row's text. A text that cannot be read raises RelextError,
        unless `skip_bad` leaves it out.
        """
        if not 0 <= min_confidence <= 1:
            raise RelextError(f"min_confidence must be from 0 to 1, not {min_confidence:g}.")
        self.raw_text.check()

        def extracted(lines: Lines) -> pa.RecordBatch:
            batch = for_the_model(documents_of(lines), batch_of(MENTIONS), "")
            _require_sound(batch, "texts", skip_bad)
            _, rows, numbers = model.extractions(batch)
            is_sure = pc.field("confidence") >= min_confidence
            return rows.append_column("index", numbers).filter(is_sure)

        with self.replicated(cores()) as model:
            batches = list(in_order(extracted, _in_blocks(texts, _RAW_BLOCK_BYTES), cores()))
        return pa.Table.from_batches(batches, EXTRACTIONS.append(pa.field("index", pa.int64())))

    def predictions(self, pairs: pa.RecordBatch, decisions: Decisions) -> pa.RecordBatch:
        """Return the decisions on these pairs as a PREDICTIONS batch."""
        subjects, objects = sides_of(pairs, decisions)
        return batch_of(
            PREDICTIONS,
            subject=subjects.names,
            relation=self._relations.take(
                pa.array(decisions.relations, mask=decisions.relations < 0)
            ),
            object=objects.names,
            confidence=decisions.confidences,
            subject_start=subjects.starts,
            subject_end=subjects.ends,
            object_start=objects.starts,
            object_end=objects.ends,
        )

    def predict(
        self,
        sentences: Iterable[str] | pa.Array | pa.ChunkedArray,
        *,
        index: bool = False,
        skip_bad: bool = False,
    ) -> pa.Table:
        """Classify tagged sentences: a row for each pair and relation, in input order.

        `index` adds each row's position in `sentences`. A sentence with faulty tags raises
        RelextError, unless `skip_bad` leaves it out.
        """
        batches = []
        for lines in _in_blocks(sentences):
            for batch in form_pairs(tagged_sentences(lines), ""):
                _require_sound(batch, "sentences", skip_bad)
                decisions = self.classify(batch.pairs)
                rows = self.predictions(batch.pairs, decisions)
                if index:
                    rows = rows.append_column("index", batch.pairs["line"].take(decisions.pairs))
                batches.append(rows)
        schema = PREDICTIONS.append(pa.field("index", pa.int64())) if index else PREDICTIONS
        return pa.Table.from_batches(batches, schema)


def _require_sound(batch: Batch, what: str, skip_bad: bool) -> None:
    for bad in [] if skip_bad else batch.rejects[:1].to_pylist():
        raise RelextError(
            f"{what}[{bad['line']}]: {bad['reason']}. Pass skip_bad=True to leave such {what} out."
        )


def _chunks(array: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    return getattr(array, "chunks", [array])


def _utf8(sentence: Any) -> bytes:
    if isinstance(sentence, str):
        return sentence.encode(errors="surrogatepass")
    return sentence if isinstance(sentence, bytes) else b""


def _arrays_of(sentences: Any) -> Iterator[pa.Array]:
    """Yield arrays of text or bytes. A list comes in parts that fit the processor's cache."""
    if isinstance(sentences, str | bytes):
        raise TypeError("A model takes many sentences or texts. Put a single one in a list.")
    if isinstance(sentences, Mapping) or hasattr(sentences, "columns"):
        raise TypeError("A model takes one column of sentences, such as table['text'].")
    if isinstance(sentences, pa.Array | pa.ChunkedArray):
        yield from _chunks(sentences)
        return
    is_column = hasattr(sentences, "__array__")
    for some in [sentences] if is_column else batched(sentences, _SENTENCES_AT_ONCE, strict=False):
        try:
            array = pa.array(some, pa.string())
        except pa.ArrowException, UnicodeError:  # such as NaN, or half of a surrogate pair
            array = pa.array(map(_utf8, some), pa.binary())
        yield from _chunks(array)


def _in_blocks(
    sentences: Iterable[str] | pa.Array | pa.ChunkedArray, block_bytes: int = BLOCK_BYTES
) -> Iterator[Lines]:
    done = 0
    for chunk in _arrays_of(sentences):
        size = max(1, block_bytes * len(chunk) // max(chunk.nbytes, 1))
        for start in range(0, len(chunk), size):
            texts, problems = chunk[start : start + size], dict[int, str]()
            if texts.type != pa.string():
                # Casting a slice would keep its parent's offsets, which may not fit 32 bits.
                texts, problems = decoded(pa.concat_arrays([texts]))
            yield Lines(
                np.arange(done, done + len(texts)),
                texts.fill_null(""),
                dict.fromkeys(problems, "the sentence is not valid Unicode"),
            )
            done += len(texts)
