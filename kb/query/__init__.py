"""A published knowledge base is read and queried here."""
