"""Evidence is fused into facts here."""
