"""Rows are grouped by hash here, in memory and through files."""
