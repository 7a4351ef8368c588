"""A teacher reads a pair as its sentence's tokens, with markers round both mentions."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from relext_core.text import strings
from relext_core.text.windows import Windows, spans_in_order, type_traits

CONTEXT, LONGEST_MENTION, LONGEST_GAP = 20, 12, 52  # in tokens
LONGEST_WINDOW = 128  # with the markers and padding
_MARKERS = "@@##"  # what opens and closes the first mention, and the second
_TEXTS_AT_ONCE = 2048

_Tokens = tuple[list[int], list[int], list[int]]  # ids, starts and ends


class Marker:
    """Its windows' tags number the four markers from 1, and their inner bounds are the markers."""

    def __init__(self, tokeniser: str) -> None:
        self._tokeniser = Tokenizer.from_str(tokeniser)
        self._tokeniser.no_padding()
        self._tokeniser.no_truncation()
        self._tokeniser.encode_special_tokens = True  # a "[SEP]" in the text stays text
        probe = self._tokeniser.encode("a")
        inner = [at for at, special in enumerate(probe.special_tokens_mask) if not special]
        self._start, self._end = probe.ids[: inner[0]], probe.ids[inner[-1] + 1 :]
        self._markers = [self.ids(f"a {mark}")[-1] for mark in _MARKERS]

    def ids(self, text: str) -> list[int]:
        """Return a text's token ids, without special tokens."""
        return self._tokeniser.encode(text, add_special_tokens=False).ids

    def _tokens(self, texts: pa.Array) -> Iterator[_Tokens]:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = texts[start : start + _TEXTS_AT_ONCE].to_pylist()
            for found in self._tokeniser.encode_batch(some, add_special_tokens=False):
                spans = found.offsets
                yield found.ids, [span[0] for span in spans], [span[1] for span in spans]

    def windows_of(self, pairs: pa.RecordBatch, types: Sequence[str]) -> Windows:
        """Return each pair's marked tokens, shortened to fit LONGEST_WINDOW."""
        texts, rows = pairs["text"].dictionary, pairs["text"].indices.to_numpy()
        swap, spans = spans_in_order(pairs)
        spans = strings.code_points(texts, np.tile(rows, 4), spans.ravel()).reshape(4, len(rows))
        used, owners = np.unique(rows, return_inverse=True)
        tokens = list(self._tokens(texts.take(used)))
        pieces: list[int] = []
        bounds = np.empty((len(pairs), 6), np.int32)
        for pair, (owner, span) in enumerate(zip(owners.tolist(), spans.T.tolist(), strict=True)):
            bounds[pair] = self._append(tokens[owner], span, pieces)
        tags = np.zeros(len(pieces), np.uint8)
        tags[bounds[:, 1:5]] = np.arange(1, 5)
        traits = np.stack([np.zeros(len(pairs)), *type_traits(pairs, swap, types)], axis=1)
        return Windows(np.array(pieces, np.int32), tags, bounds, traits.astype(np.int32))

    def _append(self, tokens: _Tokens, span: list[int], out: list[int]) -> list[int]:
        """Append a pair's tokens and return their bounds. Overlapping mentions are each whole."""
        ids, starts, ends = tokens
        start1, end1 = bisect_right(ends, span[0]), bisect_left(starts, span[1])
        start2, end2 = bisect_right(ends, span[2]), bisect_left(starts, span[3])
        bounds, last = [len(out)], max(end1, end2)
        out += self._start + ids[max(0, start1 - CONTEXT) : start1]
        for marker, following in zip(
            self._markers,
            (
                _ends(ids, start1, end1, LONGEST_MENTION),
                _ends(ids, end1, start2, LONGEST_GAP),
                _ends(ids, start2, end2, LONGEST_MENTION),
                ids[last : last + CONTEXT] + self._end,
            ),
            strict=True,
        ):
            bounds.append(len(out))
            out += [marker, *following]
        return [*bounds, len(out)]


def _ends(ids: list[int], start: int, end: int, most: int) -> list[int]:
    if end - start <= most:
        return ids[start:end]
    return ids[start : start + most // 2] + ids[end - most // 2 : end]
