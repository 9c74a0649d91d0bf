"""Quantile regression: the absolute loss, solved to its optimum.

The objective is a linear or quadratic program. Its dual gives each row a bounded variable, and only rows
that the fit interpolates lie strictly between the bounds. So the signs of most residuals are guessed, from
the last penalty or from a sample of rows (Portnoy and Koenker, 1997), the few doubtful rows are solved for,
and the duality gap over all rows says whether the guess was right.

The interior-point method (interior.py) solves any table. Two others are tried first where they save time,
and the same gap checks their answers:

- Pivoting (exact_path.py), with few rows: a whole fit is five times quicker for a 200 × 20 lasso.
- Dual ascent (screening.py), under a ridge: a whole fit is twice as quick with 3,000 levels.

Those two are compiled. To fit a small table without them, the penalty is chosen by Newton's method on a
smoothed loss (smoothed.py), and the interior-point method makes the last fit. `cv_path` is always exact.
"""
