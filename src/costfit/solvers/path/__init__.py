"""The solvers that follow a path of penalties for all folds at once."""
