"""The whole query, in the order of `predict`: read, score, calibrate, decide."""

from collections.abc import Sequence

from msgspec import UNSET

from costfit.assess.calibrators import Softmax
from costfit.learners.points.scorer import PointsScorer
from costfit.model.saved import SavedModel
from costfit.model.sql.curves import calibrated, class_risks, range_ends
from costfit.model.sql.decisions import choice_results, flag_results
from costfit.model.sql.dialects import find_dialect
from costfit.model.sql.inputs import QueryColumns
from costfit.model.sql.scores import points, score
from costfit.model.sql.steps import Steps
from costfit.model.sql.values import Value, case
from costfit.policies.choosing import Choosing
from costfit.policies.flagging import Flagging


def write_query(model: SavedModel, dialect: str, table: str, keep: Sequence[str] | str) -> str:
    steps = Steps(find_dialect(dialect), table)
    inputs = QueryColumns(steps, model.schema)
    results = results_of(model, inputs)
    kept: dict[str, Value] = {}
    for name in dict.fromkeys([keep] if isinstance(keep, str) else keep or ()):
        column = steps.let("kept", steps.given(name))
        while name.casefold() in map(str.casefold, [*results, *kept]):  # as most databases match names
            name = f"input_{name}"
        kept[name] = column
    return steps.select(kept | results)


def results_of(model: SavedModel, inputs: QueryColumns) -> dict[str, Value]:
    """The columns of `predict`, but for the interval of a risk, which needs a matrix."""
    steps = inputs.steps
    rules = [(inputs.matches(each).equals(1), steps.dialect.text(each.rule)) for each in model.exclusions]
    results = inputs.unless_unread(_results(model, inputs))
    if rules:
        excluded = steps.let("excluded", case(rules))
        results = {
            name: case([(excluded.is_null(), value)], 0 if name == "flag" else None)
            for name, value in results.items()
        } | {"excluded": excluded}
    return results


def _results(model: SavedModel, inputs: QueryColumns) -> dict[str, Value]:
    steps, decision, calibrator = inputs.steps, model.decision, model.calibrator
    if len(model.scorer.parts) > 1:
        assert isinstance(decision, Choosing) and isinstance(calibrator, Softmax)
        scores = [score(part, inputs) - model.shift for part in model.scorer.parts]
        return choice_results(decision, class_risks(calibrator, scores, steps), steps)

    shifted = steps.let("score", score(model.scorer, inputs) - model.shift)
    prediction = calibrated(calibrator, shifted, steps)
    for exposure in calibrator.columns:
        prediction = prediction * inputs.amount(exposure)
    prediction = steps.let("prediction", prediction)
    if isinstance(decision, Flagging):
        results = flag_results(decision, prediction, shifted, inputs)
    else:
        results = {"prediction": prediction}
    if isinstance(model.scorer, PointsScorer):
        results["points"] = points(model.scorer, inputs)
    if model.ranges is not UNSET:
        results |= range_ends(model.ranges, prediction, score(model.ranges.spread.scorer, inputs), steps)
    return results
