"""The workbook.

It uses only functions that Excel 2016 and LibreOffice share. The tests recalculate it in LibreOffice, where
it agrees with `predict` to 1 part in 10⁹. Excel itself is not tested. A model that needs over 16,384
columns is refused.

- Give numbers and dates as such, in training's unit. Text such as `80 kg` gives no result.
- An unknown level or a blank is treated as in `predict`, and the note names it. A grey working step shows
  `#N/A` where a value is missing, which is no fault.
- A capacity uses the saved cut-off. A quantity has its range, but a risk has no interval.
- Coefficients and ratios include the calibration, unless it is isotonic or the target is a time to an
  event. The column of observed rates makes no allowance for the other columns.
- Scorecard points start from a base score of 600 at odds of 50 to 1 against the event, and 20 points double
  those odds. So more points mean less risk. Changing the sheet Effects leaves the calculator as it is.
- Counts are blank for a level of fewer than three people, and for the next smallest if subtraction would
  give it away. They are also blank for a model of format 1 or 2, or from a cluster that sampled its rows.
- An update that changes a coefficient leaves its interval blank.
"""
