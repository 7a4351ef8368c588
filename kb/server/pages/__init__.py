"""Each module with a `pages` blueprint serves one kind of page, from the snapshot in `g`."""
