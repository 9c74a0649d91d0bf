"""The mean cost of an estimator's decisions, as a scikit-learn scorer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_array

from costfit.api.estimators import CostClassifier
from costfit.api.fit_arguments import checked_target, checked_weights, place_of_event
from costfit.api.readers import ArrayReader
from costfit.columns.decision_inputs import read_decision_inputs
from costfit.columns.sample import DecisionInputs
from costfit.columns.schema import Schema
from costfit.errors import CostfitError
from costfit.options.calls import ScorerOptions
from costfit.options.declaring import options_of, takes
from costfit.policies.flagging import Flagging
from costfit.policies.forecasting import Forecasting
from costfit.support.arrays import Floats
from costfit.tables.reading import read_table


@takes(ScorerOptions)
def cost_scorer(options: ScorerOptions) -> "CostScorer":
    """A scikit-learn scorer: the negative mean cost of what any estimator's `predict` gives.

    The costs are those of `costfit.fit`, and a classifier's may name a column of X. `positive` defaults to
    a `CostClassifier`'s own, and otherwise follows that class's rule.

    Returns
    -------
    callable
        `scorer(estimator, X, y, sample_weight=None)`, to pass as `scoring`.

    Examples
    --------
    >>> import costfit
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 0, 1]
    >>> costfit.cost_scorer(miss_cost=8)(DummyClassifier().fit(X, y), X, y)  # one miss in four rows
    -2.0
    """
    given = {
        name: value for name in options_of(ScorerOptions) if (value := getattr(options, name)) is not None
    }
    under_cost, over_cost = options.under_cost, options.over_cost
    if under_cost is None and over_cost is None:
        return CostScorer(Flagging.among(given), given)
    if others := given.keys() - {"under_cost", "over_cost"}:
        raise CostfitError(
            f"under_cost and over_cost score a regressor, and {min(others)} a classifier. Give one kind."
        )
    return CostScorer(Forecasting.of(under_cost, over_cost), given)


@dataclass(repr=False, eq=False)
class CostScorer:
    """What `cost_scorer` returns."""

    policy: Flagging | Forecasting
    given: dict[str, Any]
    weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        if isinstance(self.policy, Flagging):
            costs = self._flag_costs(self.policy, estimator, X, y_true)
        else:
            costs = self._error_costs(self.policy, estimator, X, y_true)
        return -float(np.average(costs, weights=checked_weights(sample_weight, len(costs))))

    def __repr__(self) -> str:
        return f"cost_scorer({', '.join(f'{name}={value!r}' for name, value in self.given.items())})"

    def _flag_costs(self, policy: Flagging, estimator: Any, X: Any, y_true: Any) -> Floats:
        if is_regressor(estimator):
            raise CostfitError(f"{self} scores a classifier. For a regressor, give under_cost and over_cost.")
        y, predicted = _paired(y_true, estimator.predict(X), dtype=None)
        # A fold may lack a label that the estimator knows.
        labels = sorted({*y.tolist(), *np.asarray(getattr(estimator, "classes_", predicted)).tolist()})
        if len(labels) > 2:
            raise CostfitError(
                f"{self} needs two labels, and there are {len(labels)}. Pass y == label for the event."
            )
        positive = self.given.get("positive", _own_positive(estimator))
        matters = policy.prices_actions or policy.miss_cost != policy.false_alarm_cost
        event = labels[place_of_event(labels, positive, matters)]
        return policy.at(_amounts(X, policy.columns)).cost((y == event) * 1.0, predicted == event)

    def _error_costs(self, policy: Forecasting, estimator: Any, X: Any, y_true: Any) -> Floats:
        if is_classifier(estimator):
            raise CostfitError(f"{self} scores a regressor. For a classifier, give miss_cost.")
        return policy.cost(*_paired(y_true, estimator.predict(X), np.float64))

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing: whether to take the weights, or under which name. The default is True."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search over several metrics asks this of each scorer, and fails without it."""
        return True


def _paired(y_true: Any, predicted: Any, dtype: type | None) -> tuple[Any, Any]:
    check_consistent_length(y_true, predicted)
    return checked_target(y_true, dtype), checked_target(predicted, dtype)


def _own_positive(estimator: Any) -> Any:
    """That of a CostClassifier, which may end a pipeline or have won a search."""
    if isinstance(estimator, Pipeline):
        return _own_positive(estimator[-1])
    if hasattr(estimator, "best_estimator_"):
        return _own_positive(estimator.best_estimator_)
    return estimator.positive if isinstance(estimator, CostClassifier) else None


def _amounts(X: Any, flags: dict[str, str]) -> DecisionInputs:
    if not flags:
        return {}
    if hasattr(X, "columns"):
        return read_decision_inputs(read_table(X), flags, Schema(()))[0]
    values = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
    return ArrayReader(values.shape[1]).decision_inputs(values, flags)[0]
