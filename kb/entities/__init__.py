"""Entities are merged and named here."""
