"""The deep student reads a pair's window with the document model's encoder."""
