"""Several classes.

A cost matrix needs names, a row for every class, and no blank or negative cell. It is read the other way
round, with a warning, where its headings name every class, and either its rows name none or its corner starts
with a word such as `predicted` or `action`. Of actions that cost the same, the first is chosen.

Each class gets a score by the multinomial loss, and risks are in proportion to exp(score). Calibration fits
one slope, and an intercept for each class, and is kept if it is better by over one paired standard error.
Folds spread each class evenly. A class with fewer cases than folds is kept, with a warning.

Only differences between scores matter, so an effect is a relative odds. Divide one class's by another's for
the change in the odds between the two.

The model is compared with the best single action, with any `--baseline`, and with acting as if the likeliest
class were certain. The last counts against it only if clearly cheaper. In summary.json, `confusion` has true
class against action, and `by_class` has each class against the rest. `brier` is summed over classes, and
`accuracy` is of the likeliest class.
"""
