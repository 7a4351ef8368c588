"""The teacher is a Hugging Face encoder that reads marked mentions."""
