"""Checks and updates.

An alarm needs a change that chance does not explain, and that is at least this large:

| figure | change |
|---|---|
| calibration intercept | 0.2 |
| calibration slope | 0.2; for a quantity, 0.1 |
| mean error | a quarter of the errors' spread |
| predicted total over observed | 0.1 |
| coverage | a quarter of the smaller tail, or of a range's misses |
| cost, RMSE, deviance | a tenth above the validated figure |
| share flagged | a twentieth above the capacity |
| a column's contribution | 0.15 in log odds, or a tenth of the target's standard deviation |

- Chance is the noise of the new rows and of training together. False alarms are set at 2% for outcomes,
  1.5% for columns, and 0.5% each for the mean score and the capacity.
- A figure between the ideal and the validated one passes.
- Outcomes are judged on at most 250,000 rows, without wild values. Cost is not judged where prices or
  exposures have drifted.
- Weekdays, months and the fit's `--time` are not compared.
- Acted cases count where the model's `--prevents` is above 0 and under 90%, and they bear it out.
- `update` takes the rows to be the population, and refuses to leave predictions under a quarter of their
  spread.
"""
