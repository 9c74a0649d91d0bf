"""Quantile regression: the absolute loss, solved to its optimum.

The objective is a linear or quadratic program. Its dual gives each row a bounded variable, and only rows
that the fit interpolates lie strictly between the bounds. So the signs of most residuals are guessed, from
the last penalty or from a sample of rows (Portnoy and Koenker, 1997), the few doubtful rows are solved for,
and the duality gap over all rows says whether the guess was right.

With few rows, the optimum is instead followed from one penalty to the next, and the same gap checks it.
"""
