"""A teacher's encoder is fetched from Hugging Face, stored with its tokeniser, and run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import torch
from numpy import ndarray
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from relext_core.errors import RelextError
from relext_core.models.devices import device_named, fast_arithmetic
from relext_core.models.kinds import Compute
from relext_core.models.stored import Stored
from relext_core.models.teacher.int8 import Int8Linear, input_peaks
from relext_core.models.teacher.markers import LONGEST_WINDOW, Marker
from relext_core.models.teacher.network import MarkedEncoder
from relext_core.storage.hub import NotDownloaded, model_folder
from relext_core.text.windows import Windows

_FILES = "config.json", "model.safetensors", "tokenizer_config.json"
_OPTIONAL_FILES = "tokenizer.json", "vocab.*", "merges.txt", "*.model", "model*.safetensors*"
_WAY_ROUND = "or pass --preset quick, which has no teacher."
_PEAKS = "peaks."
_ATTENTION = "eager"  # on sentences, several times as fast as the fused kernel of a CPU


@contextmanager
def quietly() -> Iterator[None]:
    """Silence Transformers, which reports each head that an encoder leaves unused."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _require_whole(encoder: Any, tokeniser: Any, missing_weights: Iterable[str]) -> None:
    """Refuse a folder that lacks its tokeniser or weights, which Transformers would make up."""
    pieces, rows = len(tokeniser), encoder.get_input_embeddings().num_embeddings
    if not rows // 2 < pieces <= rows:
        raise ValueError(
            f"its tokeniser files are missing or not its own ({pieces:,} tokens for {rows:,} "
            "vectors). Put its tokenizer.json beside its weights"
        )
    if missing := sorted(name for name in missing_weights if "pooler" not in name):
        raise ValueError(f"its weights are incomplete: {missing[0]} is missing")


def pretrained(name: str) -> tuple[Any, str]:
    """Return an encoder, and its tokeniser as JSON. None of the model's own code runs."""
    try:
        with quietly():
            folder = model_folder(name, _FILES, _OPTIONAL_FILES)
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            places = getattr(config, "max_position_embeddings", LONGEST_WINDOW)
            if config.is_encoder_decoder or places < LONGEST_WINDOW:
                raise ValueError(f"it is not an encoder that reads {LONGEST_WINDOW} tokens")
            tokeniser = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            encoder, loading = AutoModel.from_pretrained(
                folder,
                output_loading_info=True,
                trust_remote_code=False,
                use_safetensors=True,
                dtype=torch.float32,
                attn_implementation=_ATTENTION,
            )
            _require_whole(encoder, tokeniser, loading["missing_keys"])
            return encoder, tokeniser.backend_tokenizer.to_str()
    except NotDownloaded as error:
        raise RelextError(f"{error}, {_WAY_ROUND}") from error
    except Exception as error:  # those of Transformers share no base class
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise RelextError(
            f"Cannot load the teacher {name}: {reason}. Name another, {_WAY_ROUND}"
        ) from error


def arrays_of(network: MarkedEncoder, sample: Windows) -> dict[str, ndarray]:
    """Return the weights to store, with the input peaks on a sample that int8 needs."""
    peaks = input_peaks(network.encoder, lambda: network.scores(sample))
    tensors = network.state_dict() | {_PEAKS + name: peak for name, peak in peaks.items()}
    return {name: value.detach().cpu().half().numpy() for name, value in tensors.items()}


def description_of(network: MarkedEncoder, tokeniser: str) -> bytes:
    """Return the encoder's configuration and its tokeniser as the JSON to store."""
    config = orjson.loads(network.encoder.config.to_json_string(use_diff=False))
    config.pop("_name_or_path", None)
    return orjson.dumps({"config": config, "tokenizer": orjson.loads(tokeniser)})


class TeacherScorer:
    """This scores pairs with a stored teacher, in int8, bfloat16 or float32."""

    def __init__(self, stored: Stored, compute: Compute) -> None:
        description, card = orjson.loads(stored.description), stored.card
        arithmetic = compute.arithmetic or fast_arithmetic(compute.device)
        self._marker, self._types = (
            Marker(orjson.dumps(description["tokenizer"]).decode()),
            card.types,
        )
        with quietly(), torch.random.fork_rng([]):
            config = AutoConfig.for_model(**description["config"])
            encoder = AutoModel.from_config(
                config, attn_implementation=_ATTENTION, dtype=torch.float32
            )
            network = MarkedEncoder(encoder, len(card.types), len(card.classes)).eval()
        tensors = {name: torch.from_numpy(np.array(value)) for name, value in stored.arrays.items()}
        network.load_state_dict({name: tensors[name] for name in network.state_dict()})
        if arithmetic == "int8":
            for name, layer in list(encoder.named_modules()):
                if type(layer) is nn.Linear and _PEAKS + name in tensors:
                    encoder.set_submodule(name, Int8Linear(layer, tensors[_PEAKS + name].float()))
        else:
            network.to(device_named(compute.device), getattr(torch, arithmetic))
        self._network = network

    def __call__(self, pairs: pa.RecordBatch) -> ndarray:
        return self._network.scores(self._marker.windows_of(pairs, self._types))
