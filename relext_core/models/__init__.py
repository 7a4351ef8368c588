"""Models are stored, loaded and run here. `kinds` lists them."""
