"""Training turns labelled files into a model folder."""
