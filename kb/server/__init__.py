"""This package is `relext serve`: the SPARQL endpoint and the explorer."""
