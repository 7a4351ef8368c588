"""This package holds a knowledge base's entities, facts, RDF and queries. `open` is the way in."""

from __future__ import annotations  # so that inspect.signature needs no late import

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kb.export.exportable import KnowledgeBase

__all__ = ["open"]


def open(path: str | os.PathLike[str]) -> KnowledgeBase:
    """Open the build that is published in a folder, local or remote."""
    from kb.export.exportable import KnowledgeBase

    return KnowledgeBase(os.fspath(path))
