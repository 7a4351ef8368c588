"""Documents become mentions, entities and pairs here. `stages` shows the order."""
