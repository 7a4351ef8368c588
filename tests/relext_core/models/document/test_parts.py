import itertools

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from relext_core.models.document import scatter, steps
from relext_core.models.document.anaphors import candidates_of, with_anaphors
from relext_core.models.document.claims import claims_of
from relext_core.models.document.integers import IntegerOperations
from relext_core.models.document.network import DocumentNetwork
from relext_core.models.document.resolution import resolved
from relext_core.models.document.spans import Spans, best_spans, tags_of
from relext_core.models.document.windows import cast_of, layout_of
from relext_core.models.document.words import words_of
from relext_core.models.int8 import Int8Layer, bytes_of
from relext_core.text.vectors import load_vectors

TYPES = "LOC", "ORG", "PER"


@pytest.fixture(scope="module")
def vectors(word2vec):
    return load_vectors(word2vec, [], 0)


def spans_of(lengths):
    """Each pair of lengths is a gap and then a mention."""
    edges = np.cumsum(np.array(lengths, np.int64).ravel())
    numbers = np.arange(len(lengths))
    return Spans.of_names(edges[::2], edges[1::2], numbers % len(TYPES))


LENGTHS = st.lists(st.tuples(st.integers(0, 3), st.integers(1, 4)), min_size=1, max_size=12)


@given(LENGTHS)
def test_spans_come_back_from_their_tags(lengths):
    spans = spans_of(lengths)
    tags = tags_of(spans, spans.ends[-1] + 1)
    found = best_spans(np.eye(1 + 4 * len(TYPES), dtype="f")[tags], np.zeros(len(tags), np.int64))
    assert np.array_equal(found, spans)


@given(st.integers(0, 99), st.lists(st.booleans(), min_size=1, max_size=30))
def test_no_span_crosses_a_sentence_s_end(seed, breaks):
    scores = np.random.default_rng(seed).standard_normal((len(breaks), 9), "f")
    found = best_spans(scores, sentences := np.cumsum(breaks))
    assert np.array_equal(sentences[found.starts], sentences[found.ends - 1])
    assert (found.starts[1:] >= found.ends[:-1]).all()


@given(st.text(max_size=60))
def test_words_are_whole_characters_in_order(vectors, text):
    words = words_of(pa.array([text]), np.zeros(1, np.int64), vectors.vocabulary)
    assert all(text.encode()[a:b].decode() for a, b in zip(words.starts, words.ends, strict=True))
    assert (np.diff(words.starts) >= 0).all()


def names_of(vectors, *documents):
    """Each document lists `TYPE name`, a mention to a sentence. Returns each one's entity."""
    types, names = zip(*(one.split(" ", 1) for text in documents for one in text), strict=True)
    owners = np.repeat(np.arange(len(documents)), list(map(len, documents)))
    words, rows = words_of(pa.array(names), owners, vectors.vocabulary), np.arange(len(names))
    ends = (np.searchsorted(words.sentences, rows, side) for side in ("left", "right"))
    spans = Spans.of_names(*ends, np.array(list(map(TYPES.index, types))))
    return [names[at] for at in resolved(words, spans, TYPES).entities]


@pytest.mark.parametrize(
    "mentions",
    [
        ["PER Marie Curie", "PER Curie", "PER Marie", "PER MARIE CURIE"],
        ["PER John Quincy Adams", "PER John Adams", "PER Adams"],
        ["PER Helen Marsh", "PER Mrs. Marsh", "PER Dr Helen Marsh"],
        ["ORG London Broncos", "ORG Broncos"],
        ["ORG World Health Organization", "ORG WHO"],
        ["ORG Acme Widgets Inc.", "ORG Acme Widgets", "ORG Acme"],
    ],
)
def test_short_forms_take_the_full_name(vectors, mentions):
    assert set(names_of(vectors, mentions)) == {mentions[0].split(" ", 1)[1]}


def test_names_join_only_within_a_document_and_a_type(vectors):
    found = names_of(
        vectors, ["PER Jack London", "LOC London", "LOC New York", "LOC York"], ["PER Jack"]
    )
    assert found == ["Jack London", "London", "New York", "York", "Jack"]


def test_a_surname_that_two_people_share_is_the_first_one_s(vectors):
    found = names_of(vectors, ["PER Marie Curie", "PER Pierre Curie", "PER Curie"])
    assert found == ["Marie Curie", "Pierre Curie", "Marie Curie"]


def test_a_long_document_s_couples_grow_with_its_length(vectors):
    counts = []
    for size in (1000, 2000):
        words = words_of(pa.array(["Ada"] * size), np.zeros(size, np.int64), vectors.vocabulary)
        couples = layout_of(words, spans_of([(0, 1)] * size)).couples
        assert set(couples.objects[couples.subjects == 0]) == set(range(1, size))
        counts.append(len(couples.slots))
    assert counts[1] < 2.1 * counts[0]


def all_scores(do, vectors, lengths):
    """Run every step on a text with these mentions."""
    names, cycle = (
        spans_of(lengths),
        itertools.cycle(["Ada", "was", "born", "in", "London", ",", "she", "1815"]),
    )
    text = " ".join(itertools.islice(cycle, names.ends[-1])) + " and she left the company"
    words = words_of(pa.array([text]), np.zeros(1, np.int64), vectors.vocabulary)
    spans, states = with_anaphors(words, names), steps.encode(do, words)
    mentions, layout = steps.describe(do, words, states, spans), layout_of(words, spans)
    pairing = steps.pairing_of(do, states, mentions, layout)
    pooled = pairing.pooled(do, layout.couples, layout.slot_mentions.shape[1])
    claims = claims_of(words, spans, np.array(np.triu_indices(len(spans.starts), 1)))
    return (
        do.linear("tags", states),
        steps.antecedent_scores(do, mentions, cast_of(words, spans), candidates_of(words, spans)),
        steps.relation_scores(do, pooled, steps.paths_of(do, pooled, layout)),
        steps.claim_scores(do, states, mentions, claims),
    )


def network_of(vectors, seed):
    torch.manual_seed(seed)
    design = steps.Design(len(TYPES), 5, has_anaphors=True, has_claims=True)
    return DocumentNetwork(vectors.rows, design).eval()


@given(LENGTHS, st.integers(0, 9))
def test_integers_score_as_pytorch_does(vectors, lengths, seed):
    network = network_of(vectors, seed)
    arrays = {name: one.numpy() for name, one in network.state_dict().items()}
    found = all_scores(IntegerOperations(arrays, vectors.rows), vectors, lengths)
    for own, wanted in zip(found, all_scores(network, vectors, lengths), strict=True):
        assert own == pytest.approx(network.plain(wanted), abs=0.1)


@given(LENGTHS, st.integers(0, 9))
def test_a_gpu_s_maxima_have_the_kernels_gradients(vectors, lengths, seed):
    networks = network_of(vectors, seed), network_of(vectors, seed)
    networks[1].maximum = lambda kernel, rows, plan, *inputs: getattr(scatter, kernel.__name__)(
        *inputs, plan, rows
    )
    for network in networks:
        torch.manual_seed(seed)
        network.embed = lambda _, firsts: torch.randn(len(firsts) - 1, 128)  # so that none tie
        sum(one.sin().mean() for one in all_scores(network, vectors, lengths)).backward()
    for one, other in zip(*(network.parameters() for network in networks), strict=True):
        torch.testing.assert_close(one.grad, other.grad, atol=1e-4, rtol=1e-3)


@given(st.integers(1, 140), st.integers(1, 70), st.integers(0, 9))
def test_byte_products_are_exact(inputs, outputs, rows):
    random = np.random.default_rng(rows)
    weights = random.choice([-64, -63, 1, 0, 64], (outputs, inputs)).astype("f")
    values = random.choice([-127, -3, 0, 126, 127], (rows, inputs)).astype("f")
    weights[:, 0], values[:, 0] = -64, 127  # so that each step is 1
    found = Int8Layer(weights, np.zeros(outputs))(bytes_of(values))
    assert found == pytest.approx(values @ weights.T, rel=1e-6)
