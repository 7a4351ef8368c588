"""Beam stages a setup.py for remote workers; the project is described in pyproject.toml."""

from setuptools import setup

setup()
