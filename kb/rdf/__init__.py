"""Facts and entities are written as RDF here."""
