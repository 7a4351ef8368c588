"""A ready model's vectors are downloaded, and not shipped with it."""

import hashlib
import os
from contextlib import suppress

import numpy as np
import orjson
import safetensors.numpy
from numpy import ndarray
from platformdirs import user_cache_dir

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.text.vectors import load_vectors

_CHECKSUM = 32  # bytes, before the rest of a cached file


def external_vectors(source: str, digest: str) -> tuple[bytes, ndarray]:
    """Return the pieces as JSON, and their rows. They take a second to prepare, so are cached."""
    path = os.path.join(
        user_cache_dir("relext"), "vectors", hashlib.sha256(digest.encode()).hexdigest()
    )
    with suppress(RelextError):
        data = storage.read_bytes(path)
        if hashlib.sha256(content := data[_CHECKSUM:]).digest() == data[:_CHECKSUM]:
            arrays = safetensors.numpy.load(content)
            return arrays["pieces"].tobytes(), arrays["rows"]
    vectors = load_vectors(source, [], 0)
    if vectors.digest != digest:
        raise RelextError(
            f"The vectors of {source} are not the ones that this model was trained with. "
            "Remove that model from the Hugging Face cache, so that it is downloaded again."
        )
    pieces = orjson.dumps(vectors.vocabulary.pieces)
    content = safetensors.numpy.save({"pieces": np.frombuffer(pieces, "B"), "rows": vectors.rows})
    with suppress(RelextError):  # a read-only home
        storage.write_bytes(path, hashlib.sha256(content).digest() + content)
    return pieces, vectors.rows
