"""Ways to minimise the objective, one to a file."""
