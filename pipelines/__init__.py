"""This package holds Beam's transforms and runners. The logic is in `kb` and `relext_core`."""
