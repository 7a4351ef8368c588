"""GraphRAG's tables of entities, relationships and text units are made here."""
