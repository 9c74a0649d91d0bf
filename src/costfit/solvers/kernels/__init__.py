"""Compiled loops over plain arrays. The only package that imports numba."""
