"""Beam transforms and runner set-up. The logic lives in `kb` and `relext_core`."""
