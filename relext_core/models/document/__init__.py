"""The document model finds mentions and their relations in raw text, reading each word once."""
