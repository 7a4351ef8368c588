"""What `kb.open` returns gains its `export` method here, above the layer that reads."""

import os
from collections.abc import Sequence

from kb.export.result import Export
from kb.export.settings import ExportOptions
from kb.query import reader


class KnowledgeBase(reader.KnowledgeBase):
    """This reads, queries and exports the build that was published when it was opened."""

    def export(
        self,
        to: str,
        out: str | os.PathLike[str],
        *,
        min_confidence: float = ExportOptions.min_confidence,
        relation: str | Sequence[str] = ExportOptions.relation,
    ) -> Export:
        """Write the facts as neo4j, graphml, gexf, graphrag or csv, as `relext export` does."""
        from kb.export.exporting import export

        options = ExportOptions(
            to=to, out=os.fspath(out), min_confidence=min_confidence, relation=relation
        )
        return export(self, options, self._reporter)
