"""`relext serve`: the SPARQL endpoint and the explorer."""
