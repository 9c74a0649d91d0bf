"""Paths for the multinomial loss: the proximal Newton method of `path`, with coefficients for each class."""
