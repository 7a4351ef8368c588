"""manifest.json: the one file that says what a knowledge base is. Replacing it publishes."""

from dataclasses import asdict, dataclass, fields

import orjson

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.storage.versioned import read_versioned

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


@dataclass(frozen=True, kw_only=True)
class Manifest:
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

    @property
    def paths(self) -> list[str]:
        return [path for paths in self.tables.values() for path in paths] + self.rdf


def write_manifest(manifest: Manifest, folder: str) -> None:
    content = {"format_version": FORMAT_VERSION, **asdict(manifest)}
    storage.write_bytes(
        storage.join(folder, MANIFEST), orjson.dumps(content, option=orjson.OPT_INDENT_2)
    )


def read_manifest(folder: str) -> Manifest:
    command = "luigi --module workflows BuildKB --out FOLDER"
    content = read_versioned(folder, MANIFEST, FORMAT_VERSION, "knowledge base", command)
    try:
        manifest = Manifest(**{field.name: content[field.name] for field in fields(Manifest)})
        # These name files to read and a folder to write, so they must stay inside.
        inside = not any(".." in path.split("/") for path in manifest.paths)
        if inside and manifest.fingerprint.isalnum():
            return manifest
    except (KeyError, TypeError, AttributeError):
        pass
    raise RelextError(f"{storage.shown(folder)}: {MANIFEST} is damaged or not ours.")
