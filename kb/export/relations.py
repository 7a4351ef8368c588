"""The names that a user gives to `--relation` are matched with a knowledge base's labels here."""

import difflib
from collections.abc import Iterator, Sequence

from kb.build.manifest import Manifest
from relext_core.errors import RelextError
from relext_core.progress import listed
from relext_core.text.namespaces import USUAL


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _names(manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Yield each name that a relation goes by, with the label of its facts."""
    for label in manifest.relations:
        yield label, manifest.merged.get(label, label)
    yield from manifest.merged.items()
    for label, iri in manifest.properties.items():
        yield iri, label
        for prefix, start in USUAL.items():
            if iri.startswith(start):
                yield f"{prefix}:{iri.removeprefix(start)}", label
                yield iri.removeprefix(start), label


def _unknown(name: str, labels: dict[str, set[str]], manifest: Manifest) -> RelextError:
    key = _folded(name)
    near = [one for one in labels if key and key in one and "://" not in one]
    near += difflib.get_close_matches(key, labels, 5)
    found = list(dict.fromkeys(label for one in near for label in sorted(labels[one])))
    choices = listed([f'"{label}"' for label in found or manifest.relations])
    advice = f"The nearest are {choices}" if found else f"It has {choices or 'none'}"
    return RelextError(f'--relation: this knowledge base has no relation "{name}". {advice}.')


def chosen_labels(names: Sequence[str], manifest: Manifest) -> list[str]:
    """Return the labels that these names mean. One name may list several, between commas."""
    labels: dict[str, set[str]] = {}
    for name, label in _names(manifest):
        labels.setdefault(_folded(name), set()).add(label)
    chosen: set[str] = set()
    for given in names:
        parts = given.split(",")
        while parts:
            # A label can hold commas itself, so the longest that fits is taken.
            for end in range(len(parts), 0, -1):
                if found := labels.get(_folded(name := ",".join(parts[:end]))):
                    break
            else:
                raise _unknown(parts[0].strip(), labels, manifest)
            chosen |= found & {name, name.strip()} or found
            parts = parts[end:]
    return sorted(chosen)
