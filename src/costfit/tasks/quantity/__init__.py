"""A quantity.

Unequal costs give the quantile under / (under + over) with the absolute loss, an expectile with the squared
loss, and a tilted form of Huber's. A `--baseline` is a forecast, corrected by a straight line.

**Predictions stop at 0** if no training value is negative, and either two are exactly 0, or there are 20
cases whose mean is within four standard deviations of 0. They then add up to a little more than the true
total. `--calibration none` leaves them below 0.

**A range** comes from out-of-fold errors. A second model predicts each error's size, and quantiles of the
errors over that size are taken in up to 12 bands of the prediction. Half of the misses go to each side, so a
skewed target gets a lopsided range. Where zeros outnumber the lower side's misses, `low` is 0 and all misses
go above. Validation repeats all of this, and gives `interval_coverage` and `interval_width`.

- Coverage varies from one small table to another, and may not hold after a drift.
- Ranges hold more than was asked where over that share of values is 0. For counts, coverage moves in steps.
- A prediction can lie outside its range, as a mean of mostly zeros does.
- A range does not widen with the distance from the dates of training.
"""
