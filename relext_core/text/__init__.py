"""From text to what a model reads: words, pieces, vectors and windows."""
