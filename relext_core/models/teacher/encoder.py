"""A teacher's encoder is fetched from Hugging Face, stored with its tokeniser, and restored."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import orjson
import torch
from numpy import ndarray
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging

from relext_core.errors import RelextError
from relext_core.models.devices import device_named
from relext_core.models.kinds import Compute
from relext_core.models.stored import Stored
from relext_core.models.teacher.int8 import Int8Linear, input_peaks
from relext_core.models.teacher.markers import LONGEST_WINDOW
from relext_core.models.teacher.network import MarkedEncoder
from relext_core.models.teacher.smoothing import PEAKS
from relext_core.storage.hub import NotDownloaded, model_folder
from relext_core.text.windows import Windows
from relext_core.threads import cores

_FILES = "config.json", "model.safetensors", "tokenizer_config.json"
_OPTIONAL_FILES = "tokenizer.json", "vocab.*", "merges.txt", "*.model", "model*.safetensors*"
_WAY_ROUND = "or pass --preset quick, which has no teacher."
_ATTENTION = "eager"  # on sentences, several times as fast as the fused kernel of a CPU
# On a GPU, Transformers would by default download kernels from Hugging Face, and run them.
WEIGHTS_ONLY = {
    "trust_remote_code": False,
    "use_safetensors": True,
    "use_kernels": False,
    "dtype": torch.float32,
}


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
                attn_implementation=_ATTENTION,
                **WEIGHTS_ONLY,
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
    tensors = network.state_dict() | {PEAKS + name: peak for name, peak in peaks.items()}
    return {name: value.detach().cpu().half().numpy() for name, value in tensors.items()}


def description_of(network: MarkedEncoder, tokeniser: str) -> bytes:
    """Return the encoder's configuration and its tokeniser as the JSON to store."""
    config = orjson.loads(network.encoder.config.to_json_string(use_diff=False))
    config.pop("_name_or_path", None)
    return orjson.dumps({"config": config, "tokenizer": orjson.loads(tokeniser)})


def restored(
    stored: Stored, config: dict[str, Any], compute: Compute
) -> Callable[[Windows], ndarray]:
    """Return what scores windows with a stored teacher in PyTorch."""
    with quietly(), torch.random.fork_rng([]):
        encoder = AutoModel.from_config(
            AutoConfig.for_model(**config), attn_implementation=_ATTENTION, dtype=torch.float32
        )
        network = MarkedEncoder(encoder, len(stored.card.types), len(stored.card.classes)).eval()
    network.load_state_dict({n: torch.tensor(stored.arrays[n]) for n in network.state_dict()})
    if compute.arithmetic != "int8":
        return network.to(device_named(compute.device), getattr(torch, compute.arithmetic)).scores
    for name, layer in list(encoder.named_modules()):
        if type(layer) is nn.Linear and PEAKS + name in stored.arrays:
            encoder.set_submodule(name, Int8Linear(layer, stored.arrays[PEAKS + name]))
    return partial(network.scores, threads=cores())
