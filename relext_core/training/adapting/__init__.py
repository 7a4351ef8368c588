"""A model that is there already learns from descriptions, examples and verdicts here."""
