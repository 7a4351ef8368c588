"""A shard's record. It is written last and counts come from it, so a retry adds nothing."""

from dataclasses import dataclass, replace

import orjson

from kb.buckets import Spread, bytes_in
from kb.settings import Build
from relext_core import storage
from relext_core.reading.pairs import Tally

_RECORD = "shard.json"


def load_of(evidence_bytes: int, unrelated_bytes: int) -> int:
    """The memory that fusing takes. Unrelated pairs are small, but are sorted several times."""
    return evidence_bytes + 4 * unrelated_bytes


@dataclass(frozen=True, kw_only=True)
class Classified:
    order: tuple[int, int]
    folder: str  # where the classifier wrote it
    part_of: str  # the file, if the shard is not all of it
    files: int  # that start in it
    size: int
    lines: int
    evidence: list[Spread]
    unrelated: list[Spread]
    rejects: str | None
    first_reject: str
    tally: Tally
    unknown_types: list[str]

    @property
    def load(self) -> int:
        return load_of(bytes_in(self.evidence), bytes_in(self.unrelated))


def finished(folder: str, order: tuple[int, int], build: Build) -> Classified | None:
    sizes = storage.sizes_under(build.path(folder))
    if _RECORD not in sizes:
        return None
    try:
        content = orjson.loads(storage.read_bytes(build.path(f"{folder}/{_RECORD}")))
    except orjson.JSONDecodeError:
        return None
    spreads = {name: [Spread(**one) for one in content[name]] for name in ("evidence", "unrelated")}
    record = Classified(**content | spreads | {"tally": Tally(**content["tally"])})
    paths = [spread.path for spread in record.evidence + record.unrelated]
    whole = all(
        sizes.get(path.removeprefix(f"{folder}/")) or storage.is_filled(build.path(path))
        for path in filter(None, [*paths, record.rejects])
    )
    return replace(record, order=order) if whole else None


def finish(record: Classified, folder: str, build: Build) -> Classified:
    storage.write_bytes(build.path(f"{folder}/{_RECORD}"), orjson.dumps(record))
    return record
