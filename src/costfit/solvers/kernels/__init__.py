"""Compiled loops over plain arrays. The only package that imports numba.

Compiled code may use only functions and constants from this folder: the cache checks no other sources.

Kernels take only arrays and numbers: a jitclass, a closure or a function argument would defeat the disk
cache. Each precision is compiled on its first use. Kernels are serial and release the GIL; a thread pool runs
them, with BLAS held to one thread meanwhile.
"""
