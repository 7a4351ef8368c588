"""The explorer finds a build's rows here, with no SPARQL store and no knowledge of HTTP."""
