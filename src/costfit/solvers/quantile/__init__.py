"""The absolute loss, solved to its true optimum.

The objective is a linear or quadratic program. Its dual gives each row a number between two bounds, and
only rows that the fit passes through lie strictly between them. So the signs of most residuals are guessed,
from the last penalty or from a sample of rows, the few doubtful rows are solved for, and the duality gap
over all rows says whether the guess was right.
"""

from costfit.solvers.quantile.fits import AbsoluteWalker, minimise_absolute

__all__ = ["AbsoluteWalker", "minimise_absolute"]
