"""The columns of a problem, dense and sparse, behind one set of products."""

from costfit.solvers.design.matrix import Design

__all__ = ["Design"]
