"""From labelled files to a model folder."""
