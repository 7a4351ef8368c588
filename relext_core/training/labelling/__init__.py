"""A labeller says which pairs of a corpus fit the descriptions of relations."""
