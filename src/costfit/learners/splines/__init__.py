"""Smooth curves for numbers, on the solvers of the linear model."""
