"""In distant supervision, a pair has the relation of a known fact that it matches, or none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.errors import RelextError
from relext_core.mentions.dataset import Dataset
from relext_core.mentions.tally import Account, Batch
from relext_core.reading.labels import parse_label
from relext_core.schemas import PAIRS, REJECTS, concat, replace
from relext_core.text import strings
from relext_core.text.language import FUNCTION_WORDS
from relext_core.text.spelling import normal_names
from relext_core.text.windows import spans_in_order
from relext_core.training.seed_facts import Known, KnownFact

MOST_POSITIVES = 200_000  # reading stops here
NEGATIVES_A_POSITIVE = 5
_NEAR = 6  # words between two mentions, of which any one can then state their relation
_SUSPECT = 0.4  # of the rate at which the usual wording of a fact matches
# What a key is the hash of: an id, a name, or a name that holds only for a mention with no id.
_ID, _NAME, _NAME_WITHOUT_ID = range(3)


def _keys_of_known(entities: Sequence[Known]) -> list[list[int]]:
    names = normal_names(pa.array([n.strip() for e in entities for n in e.names], pa.string()))
    kinds = [_NAME_WITHOUT_ID if e.id_is_certain else _NAME for e in entities for _ in e.names]
    by_name = iter(strings.hashes(names, np.array(kinds, np.uint64)).tolist())
    by_id = iter(
        strings.hashes(pa.array([i for e in entities for i in e.ids], pa.string()), _ID).tolist()
    )
    return [[next(by_name) for _ in e.names] + [next(by_id) for _ in e.ids] for e in entities]


def _keys_of_mentions(pairs: pa.RecordBatch, mention: str) -> ndarray:
    texts, ids = pairs["text"], pairs[f"{mention}_id"]
    spans = (pairs[f"{mention}_{end}"].to_numpy() for end in ("start", "end"))
    names = normal_names(strings.slices(texts.dictionary, texts.indices.to_numpy(), *spans))
    # A list of names makes up ids like PER:ada lovelace, which give an alias's main name.
    main = pc.replace_substring_regex(ids, "^[^:]*:", "", max_replacements=1)
    made_up = pc.equal(ids, strings.join(pairs[f"{mention}_type"].fill_null("name"), ":", main))
    main = pc.if_else(made_up.fill_null(False), main, names)
    has_id = ~made_up.fill_null(True).to_numpy(zero_copy_only=False)
    exact = np.where(has_id, strings.hashes(ids, _ID), strings.hashes(main, _NAME_WITHOUT_ID))
    return np.stack([exact, strings.hashes(names, _NAME), strings.hashes(main, _NAME)], axis=1)


class Matcher:
    """A matcher finds the known facts of pairs, by their mentions' ids and names."""

    def __init__(self, facts: Sequence[KnownFact]) -> None:
        numbers: dict[Known, int] = {}
        self._relations: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for subject, label, target in facts:
            relation, tags = parse_label(label)
            if relation:
                both = tuple(numbers.setdefault(one, len(numbers)) for one in (subject, target))
                self._relations[both[::-1] if tags == (2, 1) else both].append(relation)
        self._entities: dict[int, list[int]] = defaultdict(list)
        for number, keys in enumerate(_keys_of_known(list(numbers))):
            for key in keys:
                self._entities[key].append(number)
        self._known = np.sort(np.array([0, *self._entities], np.uint64))

    def _candidates(self, keys: ndarray) -> set[int]:
        return {number for key in keys.tolist() for number in self._entities.get(key, ())}

    def _knows(self, keys: ndarray) -> ndarray:
        return (self._known[np.searchsorted(self._known, keys, "right") - 1] == keys).any(axis=1)

    def label(self, pairs: pa.RecordBatch) -> pa.RecordBatch:
        """Return the pairs, each labelled with the relations of the facts that it matches."""
        first, second = _keys_of_mentions(pairs, "e1"), _keys_of_mentions(pairs, "e2")
        directed = pairs["directed"].to_numpy(zero_copy_only=False)
        labels: list[list[tuple[str, bool]]] = [[]] * len(pairs)
        for row in np.flatnonzero(self._knows(first) & self._knows(second)):
            found = {
                (relation, reverse)
                for one, other in product(
                    self._candidates(first[row]), self._candidates(second[row])
                )
                for reverse in ([False] if directed[row] else [False, True])
                for relation in self._relations.get((other, one) if reverse else (one, other), ())
            }
            labels[row] = sorted(found)
        return replace(pairs, labels=labels)


def _kept(pairs: pa.RecordBatch, keep: ndarray) -> pa.RecordBatch:
    """Filter, and let go of the sentences that no pair needs any more."""
    pairs = pairs.filter(keep)
    return replace(pairs, text=pairs["text"].dictionary_decode().dictionary_encode())


def _is_negative(pairs: pa.RecordBatch) -> ndarray:
    return pairs["labels"].value_lengths().to_numpy() == 0


def _luck(pairs: pa.RecordBatch, seed: int) -> ndarray:
    """Return a random number for each negative, from the pair alone, and 0 for a positive."""
    first, second = (pairs[f"{side}_start"].to_numpy().astype(np.uint64) for side in ("e1", "e2"))
    seeds = (first << 16 ^ second) << 32 | np.uint64(seed)
    return strings.hashes(pairs["text"].dictionary_decode(), seeds) * _is_negative(pairs)


def _sample(kept: list[pa.RecordBatch], negatives: int, seed: int) -> tuple[pa.RecordBatch, int]:
    """Return all positives and the luckiest negatives, and the luck that a negative now needs."""
    pairs = concat(PAIRS, kept)
    luck = _luck(pairs, seed)
    ranked = np.sort(luck[luck > 0])
    bar = int(ranked[negatives]) if len(ranked) > negatives else 2**64 - 1
    return _kept(pairs, luck < bar), bar


def _cues(pairs: pa.RecordBatch) -> tuple[ndarray, ndarray]:
    """Return the telling words between near mentions, with their types, and each one's pair."""
    texts, (_, spans) = pairs["text"], spans_in_order(pairs)
    starts = spans[1]
    gaps = strings.slices(
        texts.dictionary, texts.indices.to_numpy(), starts, np.maximum(starts, spans[2])
    )
    gaps = pc.utf8_trim_whitespace(pc.utf8_lower(gaps))
    words = pc.utf8_split_whitespace(gaps)
    owners, flat = words.value_parent_indices().to_numpy(), pc.utf8_trim(words.flatten(), ",;:()")
    is_cue = (pc.utf8_length(flat).to_numpy() > 3) & ~np.asarray(
        pc.is_in(flat, pa.array(FUNCTION_WORDS))
    )
    is_cue &= words.value_lengths().to_numpy()[owners] <= _NEAR
    types = strings.hashes(pairs["e1_type"]) + strings.hashes(pairs["e2_type"])
    owners = np.concatenate([np.arange(len(pairs)), owners[is_cue]])
    cues = strings.hashes(pa.concat_arrays([gaps, flat.filter(is_cue)]), types[owners])
    return np.unique(cues, return_inverse=True)[1], owners


def _without_unlisted_facts(pairs: pa.RecordBatch) -> pa.RecordBatch:
    """Leave out the unmatched pairs that are worded as matched ones are: no list is complete.

    A wording that states a relation matches about as often as facts are listed, and others seldom.
    """
    (cues, owners), is_negative = _cues(pairs), _is_negative(pairs)
    matches, uses = np.bincount(cues, ~is_negative[owners]), np.bincount(cues)
    likeness = np.zeros(len(pairs))
    np.maximum.at(likeness, owners, (matches / (uses + 1))[cues])
    bar = _SUSPECT * np.median(likeness[~is_negative])
    if is_negative.any():  # some must stay
        bar = max(bar, np.quantile(likeness[is_negative], 0.2))
    return _kept(pairs, ~is_negative | (likeness <= bar))


def label_by_facts(batches: Iterable[Batch], facts: Sequence[KnownFact], seed: int) -> Dataset:
    """Return the pairs that match a fact, and as unrelated a sample of those worded otherwise."""
    matcher, most = Matcher(facts), MOST_POSITIVES * NEGATIVES_A_POSITIVE
    kept, rejects, account, positives, bar = [], [], Account(), 0, 2**64 - 1
    for batch in batches:
        pairs = matcher.label(batch.pairs)
        kept.append(_kept(pairs, _luck(pairs, seed) < bar))
        if account.tally.rows_rejected < 100:
            rejects.append(batch.rejects)
        account += Account.of(batch)
        positives += int((~_is_negative(pairs)).sum())
        if positives >= MOST_POSITIVES:
            break
        if sum(map(len, kept)) > 2 * most:
            pairs, lower = _sample(kept, most, seed)
            kept, bar = [pairs], min(bar, lower)
    account.require_sound_rows("the training text", alone=True)
    tally = account.tally
    if not positives:
        raise RelextError(
            f"None of the text's {tally.pairs:,} pairs matches any of the {len(facts):,} seed "
            "facts. Their subjects and objects must be the mentions' names or ids. "
            f"The first was read as: {facts[0]}."
        )
    kept = [_without_unlisted_facts(concat(PAIRS, kept))]
    pairs, _ = _sample(kept, positives * NEGATIVES_A_POSITIVE, seed)
    return Dataset(pairs, concat(REJECTS, rejects), tally)
