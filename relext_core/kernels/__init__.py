"""Numba kernels are compiled and cached here, and get their vector instructions."""
