"""These are the operations on whole string arrays that Arrow lacks."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from relext_core.kernels.jit import inline, kernel, u
from relext_core.kernels.simd_bytes import WIDTH, first_within, move

HEX = np.frombuffer(b"0123456789ABCDEF", np.uint8)


def frozen(array: ndarray) -> ndarray:
    """Return a read-only view, since Numba compiles anew for each mix of read-only and writable."""
    array = array.view()
    array.flags.writeable = False
    return array


def numbers(array: pa.Array | ndarray, dtype: type = np.int32) -> ndarray:
    """Return a column without nulls as a kernel argument."""
    if not isinstance(array, ndarray):
        array = array.to_numpy(zero_copy_only=False)
    return frozen(np.ascontiguousarray(array, dtype))


def view(array: pa.Array) -> tuple[ndarray, ndarray]:
    """Return the bytes of a string array, and the offset at which each value starts."""
    _, offsets, data = array.buffers()
    if not len(array):
        return frozen(np.zeros(0, np.uint8)), frozen(np.zeros(1, np.int32))
    return (
        frozen(np.frombuffer(data or b"", np.uint8)),
        frozen(np.frombuffer(offsets, np.int32, len(array) + 1, array.offset * 4)),
    )


def build(data: ndarray, offsets: ndarray) -> pa.Array:
    """Make a string array of what `view` returns. The bytes are trusted to be UTF-8."""
    return pa.StringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data[: offsets[-1]])
    )


def offsets_of(lengths: ndarray) -> ndarray:
    """Return where runs of these lengths start when set end to end, and last their total."""
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


@inline
def decode(data: ndarray, at: int) -> tuple[int, int]:
    """Return the code point that starts at a byte, and its width."""
    lead: Any = np.int64(data[u(at)])
    if lead < 0x80:
        return lead, 1
    width = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> width)
    for step in range(1, width):
        point = point << 6 | data[u(at + step)] & 0x3F
    return point, width


@inline
def previous(data: ndarray, at: int) -> int:
    """Return where the character before a byte starts."""
    at -= 1
    while data[u(at)] & 0xC0 == 0x80:
        at -= 1
    return at


@inline
def is_space(point: int) -> bool:
    """Return whether a code point is white space."""
    if point < 0x80:
        return point == 32 or 9 <= point <= 13
    return 0x2000 <= point <= 0x200A or point in (0x85, 0xA0, 0x2028, 0x2029, 0x202F, 0x3000)


@inline
def copy(data: ndarray, start: int, end: int, out: ndarray, at: int) -> int:
    """Copy `data[start:end]` into `out` at `at`, and return the position after it."""
    for step in range(end - start):
        out[u(at + step)] = data[u(start + step)]
    return at + end - start


@kernel
def _gather(data: ndarray, starts: ndarray, ends: ndarray, out: ndarray) -> None:
    at = 0
    for row in range(len(starts)):
        start, length = starts[row], ends[row] - starts[row]
        if start + length + WIDTH <= len(data) and at + length + WIDTH <= len(out):
            for step in range(0, length, WIDTH):  # what it copies too much is overwritten next
                move(data, start + step, out, at + step)
        else:
            copy(data, start, start + length, out, at)
        at += length


def gather(data: ndarray, starts: ndarray, ends: ndarray) -> pa.Array:
    """Return one string for each byte range."""
    offsets = offsets_of(ends - starts)
    out = np.empty(offsets[-1], np.uint8)
    _gather(frozen(data), numbers(starts), numbers(ends), out)
    return build(out, offsets)


def slices(texts: pa.Array, rows: ndarray, starts: ndarray, ends: ndarray) -> pa.Array:
    """Return `texts[row][start:end]`, in bytes, for each row given."""
    data, offsets = view(texts)
    base = offsets[rows]
    return gather(data, base + starts, base + ends)


@kernel
def _count_points(data: ndarray, starts: ndarray, positions: ndarray) -> None:
    for row in range(len(starts)):
        start, length, plain = starts[row], positions[row], 0
        while plain < length and start + plain + WIDTH <= len(data):
            ascii_bytes = first_within(data, start + plain, 0x80, 0xFF)
            plain += ascii_bytes
            if ascii_bytes < WIDTH:
                break
        for step in range(plain, length):
            length -= data[u(start + step)] & 0xC0 == 0x80
        positions[row] = length


def code_points(texts: pa.Array, rows: ndarray, positions: ndarray) -> ndarray:
    """Convert byte positions in `texts[rows]` to code point positions."""
    (data, offsets), out = view(texts), positions.astype(np.int32)
    _count_points(data, numbers(offsets[rows]), out)
    return out


@inline
def mix(value: Any) -> Any:
    """Scramble the bits of a 64-bit value."""
    value = (value ^ value >> u(32)) * u(0xD6E8FEB86659FD93)
    return value ^ value >> u(32)


@inline
def hash_of(data: ndarray, at: int, end: int, seed: Any) -> Any:
    """Return the 64-bit hash of `data[at:end]`."""
    state = mix(seed + u(end - at) * u(0x9E3779B97F4A7C15))
    while at + 8 <= end:
        word = u(0)
        for step in range(8):
            word |= u(data[u(at + step)]) << u(8 * step)
        state = mix(state ^ word) * u(0x9E3779B97F4A7C15)
        at += 8
    word = u(0)
    for step in range(end - at):
        word = word << u(8) | u(data[u(at + step)])
    return mix(mix(state ^ word))


@kernel
def _hash(data: ndarray, offsets: ndarray, seeds: ndarray) -> None:
    for row in range(len(seeds)):
        seeds[row] = hash_of(data, np.int64(offsets[row]), np.int64(offsets[row + 1]), seeds[row])


def hashes(array: pa.Array, seed: int | ndarray = 0) -> ndarray:
    """Return a 64-bit hash of each value, the same on every machine. Seeds chain hashes."""
    out = np.full(len(array), seed, np.uint64)
    _hash(*view(array), out)
    return out


@inline
def _needs_escape(byte: int) -> bool:
    return (byte < 32) | (byte == 34) | (byte == 92)


@kernel
def _escape(data: ndarray, offsets: ndarray, out: ndarray, ends: ndarray) -> None:
    at = 0
    for row in range(len(offsets) - 1):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        special = False
        for step in range(length):
            byte = data[u(start + step)]
            out[u(at + step)] = byte
            special |= _needs_escape(byte)
        if not special:
            at += length
        else:
            for step in range(length):
                byte = data[u(start + step)]
                if _needs_escape(byte):
                    out[at] = 92
                    at += 1
                if byte < 32:
                    out[at], out[at + 1], out[at + 2] = 117, 48, 48  # u00
                    out[at + 3], out[at + 4] = HEX[byte >> 4], HEX[byte & 15]
                    at += 5
                else:
                    out[at] = byte
                    at += 1
        ends[row + 1] = at


def rewrite(array: pa.Array, rewriter: Callable[..., None], growth: int) -> pa.Array:
    """Run a kernel that writes up to `growth` bytes for each byte. Nulls become empty."""
    data, offsets = view(array)
    out = np.empty(int(offsets[-1] - offsets[0]) * growth, np.uint8)
    ends = np.zeros(len(offsets), np.int32)
    rewriter(data, offsets, out, ends)
    return build(out, ends)


def escaped(array: pa.Array) -> pa.Array:
    """Return each value as it stands between double quotes, in both JSON and Turtle."""
    return rewrite(array, _escape, 6)


def join(*parts: pa.Array | str) -> pa.Array:
    """Concatenate row by row. A null part makes its row null."""
    return pc.binary_join_element_wise(*parts, "")


def contents(array: pa.Array) -> memoryview:
    """Return all values end to end, without a copy."""
    data, offsets = view(array)
    return data[offsets[0] : offsets[-1]].data


def map_distinct(array: pa.Array, function: Callable[[str], Any], kind: Any = None) -> pa.Array:
    """Apply a Python function once for each distinct value. Nulls stay."""
    if array.null_count == len(array):
        return pa.nulls(len(array), kind or pa.string())
    encoded = array.dictionary_encode()
    mapped = [function(value) for value in encoded.dictionary.to_pylist()]
    return pa.array(mapped, kind or pa.string()).take(encoded.indices)


def take(array: pa.Array, rows: ndarray | pa.Array) -> pa.Array:
    """Take rows, quickly even where all are null, as types and ids often are. Arrow's is slow."""
    return pa.nulls(len(rows), array.type) if array.null_count == len(array) else array.take(rows)


def blank_to_null(array: pa.Array) -> pa.Array:
    """Trim each value, and make the empty ones null."""
    if array.null_count == len(array):
        return array
    trimmed = pc.utf8_trim_whitespace(array)
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def counts(array: pa.Array) -> Counter[str]:
    """Count each distinct value that is not null."""
    found = array.drop_null().value_counts().to_pylist()
    return Counter({item["values"]: item["counts"] for item in found})


@cache
def _decimals() -> pa.Array:
    return pa.array([repr(step / 10_000) for step in range(10_001)], pa.string())


def confidence_text(confidences: pa.Array) -> pa.Array:
    """Return confidences as text. They have four decimals, so a look-up beats formatting."""
    return _decimals().take(np.rint(confidences.to_numpy() * 10_000).astype(np.int32))
