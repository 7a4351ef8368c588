"""A shard's record is written last, and counts come from it, so a retry adds nothing."""

from dataclasses import dataclass, field, replace

import orjson

from kb.build import layout
from kb.build.settings import Build
from kb.facts.aggregate import load_of
from kb.shuffle.partitions import PartitionedFile, bytes_in
from relext_core import storage
from relext_core.mentions.tally import Account, Tally


@dataclass(frozen=True, kw_only=True)
class Classified:
    """This records the files and counts of one classified shard."""

    order: tuple[int, int]
    folder: str  # where the classifier wrote it
    part_of: str  # the file, if the shard is not all of it
    files: int  # that start in it
    size: int
    lines: int
    evidence: list[PartitionedFile]
    unrelated: list[PartitionedFile]
    rejects: str | None
    document_count: int
    documents: str | None  # these two lie with their own stages
    mentions: str | None
    account: Account
    unknown_types: list[str]
    acronyms: str | None = None
    parsed: str | None = None
    parsed_files: list[str] = field(default_factory=list)  # their fingerprints
    profiles: list[PartitionedFile] = field(default_factory=list)
    judged: list[int] = field(default_factory=list)  # the judgements that matched, by position
    steps: list[str] = field(default_factory=list)  # the folders of what was made of it since

    @property
    def load(self) -> int:
        """Return the bytes of memory that fusing this shard's rows takes."""
        return load_of(bytes_in(self.evidence), bytes_in(self.unrelated))


def finished(folder: str, order: tuple[int, int], build: Build) -> Classified | None:
    """Return the record in a folder, or None if it or a file that it names is missing."""
    sizes = storage.sizes_under(build.path(folder))
    if layout.RECORD not in sizes:
        return None
    try:
        content = orjson.loads(storage.read_bytes(build.path(f"{folder}/{layout.RECORD}")))
    except orjson.JSONDecodeError:
        return None
    files = {
        name: [PartitionedFile(**one) for one in content[name]]
        for name in ("evidence", "unrelated", "profiles")
    }
    account = Account(**content["account"] | {"tally": Tally(**content["account"]["tally"])})
    record = Classified(**content | files | {"account": account})
    paths = [file.path for file in record.evidence + record.unrelated + record.profiles]
    whole = all(
        sizes.get(path.removeprefix(f"{folder}/")) or storage.is_filled(build.path(path))
        for path in filter(None, [*paths, record.rejects, record.documents, record.acronyms])
    )
    return replace(record, order=order) if whole else None


def finish(record: Classified, folder: str, build: Build) -> Classified:
    """Mark a folder as finished by writing its record, and return that."""
    storage.write_bytes(build.path(f"{folder}/{layout.RECORD}"), orjson.dumps(record))
    return record
