"""A manifest is the one file that says what a knowledge base is. Replacing it publishes."""

from dataclasses import asdict, dataclass, field, fields

import orjson

from kb.build.layout import MANIFEST
from relext_core import storage
from relext_core.errors import RelextError
from relext_core.storage.versioned import read_versioned

FORMAT_VERSION = 5


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A manifest names a build's files, relative to the knowledge base, and holds its counts."""

    fingerprint: str
    model: str  # its fingerprint
    corpus: str
    base_iri: str
    min_confidence: float
    counts: dict[str, int]
    relations: dict[str, int]  # facts of each
    remarks: list[str]
    tables: dict[str, list[str]]
    rdf: list[str]
    format_version: int = FORMAT_VERSION
    shards: list[str] = field(default_factory=list)  # folders that the next build can reuse
    steps: list[str] = field(default_factory=list)  # and those of merging and linking them
    mentions: list[str] = field(default_factory=list)  # files that another classifier can reuse
    parsed: list[str] = field(default_factory=list)  # and those that any later build can
    properties: dict[str, str] = field(default_factory=dict)  # the IRIs that --relations gave
    symmetric: list[str] = field(default_factory=list)
    merged: dict[str, str] = field(default_factory=dict)  # evidence's relation to the facts'
    model_folder: str | None = None  # below `models`, or "" if the model is elsewhere
    training: str = ""  # see `Build.training`

    @property
    def paths(self) -> list[str]:
        """Return the paths of all Parquet and RDF files."""
        return [path for paths in self.tables.values() for path in paths] + self.rdf


def write_manifest(manifest: Manifest, folder: str) -> None:
    """Replace a folder's manifest in one step."""
    content = {"format_version": manifest.format_version, **asdict(manifest)}
    storage.write_bytes(
        storage.join(folder, MANIFEST), orjson.dumps(content, option=orjson.OPT_INDENT_2)
    )


def read_manifest(folder: str) -> Manifest:
    """Read a folder's manifest, and refuse one that is damaged or too new."""
    command = "relext build --out FOLDER"
    content = read_versioned(folder, MANIFEST, FORMAT_VERSION, "knowledge base", command)
    try:
        manifest = Manifest(
            **{f.name: content[f.name] for f in fields(Manifest) if f.name in content}
        )
        # These name files to read and a folder to write, so they must stay inside.
        inside = not any(".." in path.split("/") for path in manifest.paths)
        if inside and manifest.fingerprint.isalnum():
            return manifest
    except KeyError, TypeError, AttributeError:
        pass
    raise RelextError(f"{storage.shown(folder)}: {MANIFEST} is damaged or not ours.")
