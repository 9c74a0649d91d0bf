"""The few rows whose values are so extreme that they would decide every figure alone."""

from collections.abc import Sequence

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.learners.hazard_scorer import HazardScorer
from costfit.model.fitted import Model
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.wording import listed
from costfit.tables.cells import count_rows, quote

GAP = 6  # times as far out as any other value
MOST = 0.01  # of the rows
FEWEST_OTHERS = 19


def unbounded_score(model: Model, sample: Sample, rows: Scored) -> Floats:
    """The log odds by a horizon stop growing as the risk nears 1, and the log hazard does not."""
    scorer = model.scorer
    return scorer.parts[0].score(sample.features) if isinstance(scorer, HazardScorer) else rows.score


def wild_rows(
    model: Model, held: HeldOut, score: Floats, outside: Ints, names: Sequence[str]
) -> tuple[Mask, list[Notice]]:
    """`outside` is each row's place in `names` of a column that is far outside training's values, or −1."""
    known = np.flatnonzero(~np.isnan(held.y))
    wild, causes = np.zeros(len(held.y), bool), set()
    if len(known) <= FEWEST_OTHERS:
        return wild, []
    held, score, outside = held.take(known), score[known], outside[known]
    by_column = _stand_apart(score, GAP / 2)  # that it is far outside training's values is evidence too
    if model.decision.takes == "value":
        missed = _stand_apart(held.y - held.prediction)
        by_column |= missed & _stand_apart(held.prediction)
        if (by_target := missed & _stand_apart(held.y)).any():
            wild[known[by_target]] = True
            causes.add(model.target.name)
    for name in model.decision.columns:
        by_column |= _stand_apart(held.amounts[name])
    by_column &= outside >= 0
    wild[known[by_column]] = True
    causes |= {names[place] for place in outside[by_column]}
    if not causes:
        return wild, []
    message = (
        f"Left out {count_rows(int(wild.sum()))} with an extreme value in "
        f"{listed([quote(name) for name in sorted(causes)])}, which would have decided every figure."
    )
    return wild, [
        Notice("wild_values", message, "Look for a typing error or a code. predict takes it as written.")
    ]


def _stand_apart(values: Floats, gap: float = GAP) -> Mask:
    """The values beyond a wide gap in the distances from the median."""
    distance = np.abs(values - np.median(values, axis=0)).reshape(len(values), -1).max(axis=1)
    ordered = np.sort(distance[distance > 0])[::-1]
    most = max(min(max(int(MOST * len(values)), 3), len(ordered) - FEWEST_OTHERS), 0)
    gaps = np.flatnonzero(ordered[:most] > gap * ordered[1 : most + 1])
    return distance >= (ordered[gaps[-1]] if len(gaps) else np.inf)
