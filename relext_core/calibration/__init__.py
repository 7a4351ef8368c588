"""Confidence that means what it says, and the thresholds that follow from it."""
