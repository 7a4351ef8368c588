"""These scripts build what relext ships or needs."""
