"""Raw text is read in several processes, as the work between its kernels holds the GIL."""

from relext_core.mentions.tally import Batch
from relext_core.models.decisions import Decisions
from relext_core.models.raw_text import RawText
from relext_core.processes import Replicas

# A process takes about as long to start as this much text takes to read.
_BYTES_A_PROCESS = 2 << 20
_MOST_PROCESSES = 15  # each takes 0.4 GB, and the first process cannot feed many more


class ReplicatedReading:
    """This is called as a `RawText` is, and adds processes as the text goes on."""

    def __init__(self, raw_text: RawText, threads: int) -> None:
        self.replicas, self._bytes = Replicas(raw_text), 0
        # A tagger's mentions are mostly paired by rules, in less time than it takes to send them.
        self._most = 0 if raw_text.caps.entities else min(threads - 1, _MOST_PROCESSES)

    def __call__(self, batch: Batch, assume_related: bool) -> tuple[Batch, Decisions | None]:
        assert batch.untagged is not None
        self._bytes += batch.untagged["text"].nbytes
        self.replicas.grow_to(min(self._bytes // _BYTES_A_PROCESS, self._most))
        return self.replicas(batch, assume_related)
