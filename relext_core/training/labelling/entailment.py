"""The default labeller is an entailment model from Hugging Face, which runs on this machine."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import Any

from relext_core.errors import RelextError
from relext_core.storage.fingerprints import fingerprint, of_location
from relext_core.storage.hub import NotDownloaded, model_folder
from relext_core.threads import cores, in_order
from relext_core.training.labelling.questions import Claim

_FILES = "config.json", "model.safetensors", "tokenizer_config.json"
_OPTIONAL_FILES = "tokenizer.json", "vocab.*", "merges.txt", "*.model", "*tokens*.json"
_LONGEST, _FARTHEST = 128, 64  # tokens
# Much that is only likely passes for entailed. These were chosen on KnowledgeNet's training set.
_BAR, _SCALE = 3.0, 0.9
_BATCH = {"cpu": 16, "cuda": 512}


def shorten_distances(network: Any) -> None:
    """Drop DeBERTa's vectors for distances that a sentence hardly has: a third of its work."""
    import torch

    if getattr(network.config, "position_buckets", 0) >= 2 * _FARTHEST:
        encoder, middle = network.base_model.encoder, network.config.position_buckets
        near = encoder.rel_embeddings.weight[middle - _FARTHEST : middle + _FARTHEST]
        encoder.rel_embeddings = torch.nn.Embedding.from_pretrained(near.detach())
        for layer in encoder.layer:
            layer.attention.self.pos_ebd_size = _FARTHEST


class Entailment:
    """This labeller gives the log odds that a text states a hypothesis."""

    def __init__(self, name: str, device: str) -> None:
        self._name, self._device = name, device
        self.identity = fingerprint(of_location(name), _LONGEST, _BAR, _SCALE)

    @cached_property
    def _loaded(self) -> tuple[Any, Any, int]:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        from relext_core.models.devices import device_named
        from relext_core.models.teacher.encoder import WEIGHTS_ONLY, quietly

        try:
            folder = model_folder(self._name, _FILES, _OPTIONAL_FILES)
            with quietly():
                tokeniser = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
                network = AutoModelForSequenceClassification.from_pretrained(folder, **WEIGHTS_ONLY)
        except (NotDownloaded, OSError, ValueError) as error:
            raise RelextError(
                f"Cannot load the labeller. {str(error).rstrip('.')}. --labeller takes an "
                "entailment model's name or folder, or a URL."
            ) from None
        labels = network.config.id2label.items()
        entails = [at for at, label in labels if label.lower().startswith("entail")]
        if len(entails) != 1:
            raise RelextError(f"{self._name} is no entailment model: it has no such label.")
        shorten_distances(network)
        return tokeniser, network.eval().to(device_named(self._device)), entails[0]

    def answers(self, claims: Sequence[Claim]) -> Iterator[dict[int, float]]:
        """Yield the answers in batches, by their claims' positions."""
        import torch

        from relext_core.models.devices import fast_type

        tokeniser, network, entails = self._loaded
        device, kind = network.device, fast_type(network.device)
        texts, hypotheses = map(list, zip(*claims, strict=True))
        tokens = tokeniser(texts, hypotheses, truncation=True, max_length=_LONGEST)
        order = sorted(range(len(claims)), key=lambda at: len(tokens["input_ids"][at]))

        def padded(rows: tuple[int, ...]) -> tuple[tuple[int, ...], Any]:
            some = {name: [column[at] for at in rows] for name, column in tokens.items()}
            return rows, tokeniser.pad(some, return_tensors="pt").to(device)

        def score(batch: tuple[tuple[int, ...], Any]) -> dict[int, float]:
            with torch.inference_mode(), torch.autocast(device.type, kind, kind != torch.float32):
                logits = network(**batch[1]).logits.float()
            others = torch.cat([logits[:, :entails], logits[:, entails + 1 :]], 1).logsumexp(1)
            scores = (logits[:, entails] - others - _BAR) * _SCALE
            return dict(zip(batch[0], scores.tolist(), strict=True))

        # Such small products gain more from a batch on each core than from sharing each batch.
        threads, before = cores() if device.type == "cpu" else 1, torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            batches = map(padded, batched(order, _BATCH[device.type], strict=False))
            yield from in_order(score, batches, threads)
        finally:
            torch.set_num_threads(before)
