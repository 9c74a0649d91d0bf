"""A count or an amount.

The prediction is a mean, exposure · exp(score). The variance grows as the mean for `poisson`, as its square
for `gamma`, and as its `--power` for `tweedie`. The exposure is no predictor. A negative target, and an
exposure of 0 with events, are errors that name the row.

The loss is half the unit deviance, with the logarithm of the exposure as an offset. Cross-validation chooses
the penalty, and also whether levels are standardised like numbers, which penalises a rare level less.

The metric `deviance` is the mean unit deviance of held-out rows, and its benchmark is one rate for everyone.
`total_ratio` is the predicted total over the observed one. The Lorenz curve gives the share of the total that
falls on the rows with the lowest predicted rates.
"""
