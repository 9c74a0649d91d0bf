"""A small neural network, trained with NumPy alone."""
