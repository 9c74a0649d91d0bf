"""Compiled loops over plain arrays. The only package that imports numba.

Compiled code may use only functions and constants from this folder: the cache checks no other sources.
"""
