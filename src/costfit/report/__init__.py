"""The report and summary.json.

- A figure with an interval is `{"value", "low", "high"}`. `null` stands for what the rows cannot give.
- `data.read` is the sum of `data.excluded`, `data.left_out` and `data.rows`. A row is left out if it is
  empty, lacks its target, `--time` or score, or has a weight or exposure of 0.
- The page stops at 4,000 levels, 1,000 columns' effects and 90 curves. The rest stay in summary.json. The
  cohort table holds 100 predictors, with 12 levels each. An equation holds 5,000 terms.
- In `drivers`, `change` is against the average case, and `importance` is the standard deviation of a
  column's part in the score. Ratios include the calibrator's slope, except hazard ratios.

| figure | definition |
|---|---|
| `gini` | for an outcome, 2 × AUC − 1 |
| `ks` | the widest gap between the distributions of events' and non-events' risks |
| `harrell_c` | the share of ordered pairs in which the earlier event had the higher risk |
| `psi` | Σ (now − before) × ln(now / before), over the shares of the saved bins |
| `calibration_slope` | the slope of a logistic regression of the outcome on the log odds |
| `calibration_intercept` | that regression's intercept, with the slope fixed at 1 |
| net benefit | (events caught − false alarms / cost ratio) / cases |
"""
