"""The `wikidata` model is made here: two teachers label text, and its two parts learn from that."""
