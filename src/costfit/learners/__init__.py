"""Kinds of model.

- A spline has up to 7 inner knots, and is straight beyond the outer ones. A number with under 5 distinct
  quantiles keeps its line.
- `--penalty`, `--l1-ratio`, `--unpenalized` and `--solver` do not apply to trees, a network or a points
  score.
- A points score has at most 20 conditions, each worth −9 to 9. Conditions on one column add up. An unseen
  level ticks none. A capacity flags a total whole or not at all.
- An automatic band holds at least 30 cases, 5 events and 5% of the cases; 2% will do where it holds many
  events. If training had no blank, a blank gets the average effect.
- A direction does not bind a blank, or the ends of a range. With `--competing`, the competing hazard is
  held to the opposite direction. A blend with a direction has no network.
- Interactions may add 2,000 columns in all. Numbers are centred first, so a column's own coefficient is its
  average effect. Each of the two columns takes half of the product's contribution to a reason.
- A date's trend must reach p < 0.003 beside the other columns. `--numeric`, `--unpenalized`, a direction,
  `--interact` or `--penalty 0` keeps it untested.
- Effects have no interval above 4,000 coefficients, where an optimiser stopped short, or where a cluster's
  rows are too many to collect. Intervals are too narrow for a level with few events, or in only one or two
  groups.
"""
