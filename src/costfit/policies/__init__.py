"""Costs, capacity and reasons.

A row's expected saving is risk · miss − (1 − risk) · false alarm, and it is flagged at 0 or more. With the
costs of an event and an action, a miss is prevents · event − action, and a false alarm is the action. A cost
column may hold 0, but no blank or negative value. It stays a predictor unless dropped.

**A capacity** orders equal savings by the score before calibration. Equal rows get equal flags, so a tie that
would overfill it is left out whole. `--top` replaces the capacity, and breaks ties by the table's order.

**Without a new fit,** costs that you leave out stay as they were, unless they belong to the other form. Other
costs keep a capacity's cut-off. Another capacity takes the nearest saved cut-off at or below it, in steps of
0.1% up to 1% and of 0.5% beyond; 100% lifts it. With both costs by row and a capacity, a change of either is
refused: use `--top`, or fit again.

**Reasons** are the columns that raise a row's score furthest above an average row's. One counts only if the
score would fall with its typical value: training's median or commonest level. A points card names the columns
that give most points. For classes, reasons speak for the chosen action. `--explain` gives contributions of
either sign, on the scale of the score before calibration.
"""
