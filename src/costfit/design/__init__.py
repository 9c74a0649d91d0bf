"""The columns of a problem, dense and sparse, behind one set of products."""

from costfit.design.matrix import Design

__all__ = ["Design"]
