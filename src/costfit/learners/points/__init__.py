"""A score for paper: a few yes-or-no conditions, each worth a whole number of points."""
