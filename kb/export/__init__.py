"""A published knowledge base is written for other tools here."""
