"""Text becomes what a model reads here: words, pieces, vectors and windows."""
