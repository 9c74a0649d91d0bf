"""A yes-or-no outcome.

With `--positive`, every other label is negative.

**A baseline** within 0…1 is read as risks, unless it has only two values. A blank becomes the median. A score
whose training AUC is under 0.5 is turned round.

**A prevalence** π, against a rate r in the table, weights events by π / r and other rows by
(1 − π) / (1 − r). Intervals take π as exact.

**The flags that a report counts** are those of `predict`, with `--test` and in an audit. Otherwise each
held-out row is flagged by a refit that did not see it. Where that refit splits a tie differently, or its
share flagged is over 2 points from the saved model's, it flags as many as the saved model does.

**An interval for each risk** (`--interval`) needs `linear` or `splines`, without `--l1-ratio`. It allows for
the penalty, weights, groups, the calibrator and unseen levels. It does not allow for a missing curve or
interaction, or for drift. Its share holds on average: a penalty pulls extreme risks inwards, so theirs are
covered less often. The query, the workbook, an updated model and another horizon leave it out. In
summary.json, `risk_interval` gives the shares of flags and of cases whose `low` and `high` would be decided
differently.
"""
