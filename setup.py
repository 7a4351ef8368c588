"""For tools that need one, as Beam's --setup_file does. pyproject.toml describes the project."""

from setuptools import setup

setup()
