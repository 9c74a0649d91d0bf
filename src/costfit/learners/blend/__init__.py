"""A weighted mix of the other kinds of model."""
