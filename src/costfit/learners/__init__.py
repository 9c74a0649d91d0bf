"""Kinds of model behind one protocol: rows in, a tuned scorer and its refits out."""
