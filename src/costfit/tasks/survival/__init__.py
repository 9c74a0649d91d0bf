"""A time to an event.

The horizon lies between the first event and the longest follow-up, and an event on it counts. Lengths of time
are in days. A negative or blank duration is an error. Late entry and start-and-stop rows are refused.

A blank status is censored if no label says so, and otherwise left out. Of several other endings, those like
`alive`, `lost` or `withdrew` are censored. Name any other in `--competing`, or rename it `censored`. A status
named like `CNSR` needs `--positive`. Later tables may hold no new label. A column that gives the duration
away is left out, unless it is in `--numeric`.

The fit is Cox's, with Efron's method for ties, which shrinks a ratio where most of a group ends at once.
Competing events share a second model. Where an effect clearly changes over time, and 30 events lie on either
side of the horizon, only the earlier ones are fitted. The baseline hazard is Kalbfleisch and Prentice's, from
out-of-fold scores.

Calibration and figures use the rows whose fate at the horizon is known, weighted by one over their
Kaplan–Meier chance of staying uncensored. Where censoring depends on risk, each range of risks gets its own
curve. A range in which hardly anyone reaches the horizon is left out of the figures, and the model is then
not calibrated. Intervals take the weights as fixed, so they are a little wide.
"""
