"""The method as scikit-learn estimators: tuned and calibrated, with validation left to the caller."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import structs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from costfit.columns.amounts import read_amounts
from costfit.columns.cases import group_copies
from costfit.columns.implausible import implausible_values
from costfit.columns.prepare import Roles, prepare
from costfit.columns.sample import Amounts, Sample
from costfit.columns.schema import NumberRule, Schema
from costfit.columns.target import Target
from costfit.errors import CostfitError, CostfitWarning, Notice
from costfit.model.fitted import assemble_model
from costfit.model.prediction import Surprises, count_negative, surprise_notices
from costfit.model.predictor import Predictor
from costfit.policies.flagging import ACTION_KEYWORDS, MISTAKE_KEYWORDS, Flagging
from costfit.policies.policy import Scored
from costfit.sources.memory import MemorySource
from costfit.support.arrays import Floats, Ints
from costfit.support.progress import Progress
from costfit.support.threads import refuse_broken_fork
from costfit.tables.levels import spell
from costfit.tables.reading import read_table
from costfit.tables.table import Table
from costfit.tasks.catalogue import task_for
from costfit.tasks.settings import Settings
from costfit.workflow.plan import Plan
from costfit.workflow.procedure import train, train_on_folds
from costfit.workflow.summary import headline, training_notices


class _CostEstimator(BaseEstimator):
    """An array holds numbers, NaN being missing. A frame is read as `costfit.fit` reads it."""

    cv: Any
    _label: str
    _classes: int

    def _settings(self) -> Settings:
        return Settings(
            **{name: value for name, value in self.get_params().items() if name not in ("cv", "positive")}
        )

    def _train(self, X: Any, y: Floats, target: Target, sample_weight: Any, groups: Any) -> None:
        plan = Plan.of(task_for(self._settings(), self._label))
        task = plan.task
        check_consistent_length(X, y, groups)
        weight = _checked_weights(sample_weight, len(y))
        counted = np.flatnonzero(weight)
        if len(np.unique(y[counted])) < self._classes:
            raise CostfitError("y has only one class among the rows that count. Both classes are needed.")
        group = None if groups is None else _numbered(groups)
        self._learn_columns(X, weight, task.amounts)
        features, amounts, _ = self._features(X, task.amounts)
        sample = Sample(features, y, weight, group, amounts=amounts)
        if not self._classes:
            _warn(implausible_values({"y": y[counted]}, set()))
        if self.cv is None:
            sample, copies = group_copies(sample.take(counted))
            _warn(copies)
            source = task.population(MemorySource(sample, self._classes))
            trained = train(source, plan, Progress())
        else:
            fold = _folds_of(check_cv(self.cv, y, classifier=self._classes > 0).split(X, y, groups), len(y))
            sample = replace(sample.take(counted), fold=np.unique(fold[counted], return_inverse=True)[1])
            source = task.population(MemorySource(sample, self._classes))
            trained = train_on_folds(source, plan, Progress())
        _warn(
            [
                notice
                for notice in training_notices(trained, plan, source.census)
                if notice.code == "not_converged"
            ]
        )

        summary = headline(trained, plan)
        best = trained.best
        policy, notices = task.decide(best.predictor, best.out_of_fold, source)
        _warn(notices)
        target = structs.replace(target, never_negative=not self._classes and bool(y[counted].min() >= 0))
        schema = self._schema or Schema(tuple(map(NumberRule, features.columns)))
        self.model_ = assemble_model(schema, target, policy, best.predictor)
        self.penalty_ = summary["penalty"]
        self.intercept_ = summary["intercept"]
        self.coef_ = np.array(list(summary["coefficients"].values()))
        self.coef_names_ = list(summary["coefficients"])

    def _checked(self, X: Any, reset: bool) -> Any:
        refuse_broken_fork()
        if hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if not reset and self._schema is not None:  # a frame's values may be text, and are read by its rules
            return validate_data(self, X, reset=False, dtype=None, ensure_all_finite=False)
        rules = {
            "dtype": np.float64,
            "ensure_all_finite": "allow-nan",
            "ensure_min_samples": 2 if reset else 1,
        }
        return validate_data(self, X, reset=reset, **rules)

    def _learn_columns(self, X: Any, weight: Floats, amounts: dict[str, str]) -> None:
        self._schema = None
        if hasattr(X, "columns"):
            table = read_table(X)
            # Roles are inferred beside a target and weights, so lend the frame both, under unused names.
            target, weights = (name + "'" * max(map(len, table.frame.columns)) for name in "yw")
            lent = [pl.Series(target, np.arange(len(table))), pl.Series(weights, weight)]
            roles = Roles(target, weight=weights, quantity=True, amounts=amounts)
            prepared = prepare(replace(table, frame=table.frame.hstack(lent)), roles)
            self._schema = prepared.schema
            self._frame_columns = table.frame.columns
            _warn(prepared.notices)
        else:
            _warn(implausible_values({f"x{j}": column[weight > 0] for j, column in enumerate(X.T)}, set()))

    def _features(self, X: Any, amounts: dict[str, str]) -> tuple[pl.DataFrame, Amounts, Surprises]:
        if self._schema is None:
            values = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")
            features = pl.DataFrame({f"x{j}": column for j, column in enumerate(values.T)}, nan_to_null=True)
            return features, *read_amounts(Table(features, "X"), amounts, Schema(()))
        table = read_table(X if hasattr(X, "columns") else dict(zip(self._frame_columns, X.T, strict=True)))
        features, findings = self._schema.read(table)
        read, about_amounts = read_amounts(table, amounts, self._schema)
        return features, read, findings + about_amounts

    def _predict(self, X: Any, deciding: bool = False) -> Scored:
        check_is_fitted(self)
        model = self.model_
        columns = model.decision.columns if deciding else {}
        features, amounts, findings = self._features(self._checked(X, reset=False), columns)
        rows = Predictor(model.scorer, model.shift, model.calibrator).scored(features, amounts)
        if model.target.never_negative:
            findings["negative_predictions", "y"] += count_negative(rows.prediction)
        _warn(surprise_notices(findings + model.scorer.surprises(features)))
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class CostClassifier(ClassifierMixin, _CostEstimator):
    """Calibrated risks of a two-class outcome; `predict` flags where the costs call for it.

    `positive` names the event. It defaults to the later of the two sorted labels, but must be given where
    labels are words and costs differ. `cv` replaces the folds with a scikit-learn splitter. The other
    parameters are the keywords of `costfit.fit`.

    After fitting: `model_`, `classes_`, `threshold_`, `penalty_`, `intercept_`, `coef_` and `coef_names_`.
    """

    _label, _classes = "classification", 2

    def __init__(
        self,
        miss_cost: float | str = 1.0,
        false_alarm_cost: float | str = 1.0,
        *,
        event_cost: float | str | None = None,
        action_cost: float | str | None = None,
        prevents: float | str | None = None,
        capacity: float | str | None = None,
        prevalence: float | str | None = None,
        positive: Any = None,
        model: str = "linear",
        l1_ratio: float = 0.0,
        penalty: float | str = "min",
        folds: int = 10,
        cv: Any = None,
        training_loss: str = "auto",
        calibration: str = "auto",
        seed: int = 0,
    ) -> None:
        self.miss_cost = miss_cost
        self.false_alarm_cost = false_alarm_cost
        self.event_cost = event_cost
        self.action_cost = action_cost
        self.prevents = prevents
        self.capacity = capacity
        self.prevalence = prevalence
        self.positive = positive
        self.model = model
        self.l1_ratio = l1_ratio
        self.penalty = penalty
        self.folds = folds
        self.cv = cv
        self.training_loss = training_loss
        self.calibration = calibration
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Weights are frequencies, and rows of one group stay in one fold."""
        X, y = self._checked(X, reset=True), _checked_target(y, dtype=None)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) > 2:
            raise CostfitError(
                f"Only binary classification is supported, and y has {len(self.classes_)} labels. "
                "Pass y == label for the event."
            )
        self._event = self._place_of_event(Flagging.among(vars(self._settings())))
        event = self.classes_[self._event]
        target = Target("y", "classification", spell(event))
        self._train(X, (y == event).astype(np.float64), target, sample_weight, groups)
        self.threshold_ = self.model_.decision.threshold
        self.coef_, self.intercept_ = self.coef_[np.newaxis], np.array([self.intercept_], dtype=np.float64)
        return self

    def _settings(self) -> Settings:
        settings = super()._settings()
        if all(getattr(self, name) is None for name in ACTION_KEYWORDS):
            return settings
        # The other form's defaults of 1 were not given.
        unset: dict[str, Any] = {name: None for name in MISTAKE_KEYWORDS if getattr(self, name) == 1}
        return replace(settings, **unset)

    def _place_of_event(self, policy: Flagging) -> int:
        labels = self.classes_.tolist()
        if self.positive in labels:
            return int(labels.index(self.positive))
        plain = not isinstance(labels[-1], str) or labels[-1].lower() in ("1", "true", "yes")
        if self.positive is None and (
            plain or (policy.threshold == 0.5 and not (policy.capacity or self.prevalence))
        ):
            return len(labels) - 1
        raise CostfitError(f"The labels are {labels}. Say which one is the event with positive=.")

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        risk = self._predict(X).prediction
        return np.column_stack([1 - risk, risk] if self._event else [risk, 1 - risk])

    def predict(self, X: Any) -> Any:
        """The event's label where `model_` flags the row, and the other label elsewhere."""
        rows, decision = self._predict(X, deciding=True), self.model_.decision
        assert isinstance(decision, Flagging)
        return self.classes_[np.where(decision.flags(rows), self._event, 1 - self._event)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class CostRegressor(RegressorMixin, _CostEstimator):
    """Predictions of a quantity: the mean, or where a cost is given, the cheapest quantile.

    `cv` replaces the folds with a scikit-learn splitter. The other parameters are the keywords of
    `costfit.fit`. After fitting: `model_`, `penalty_`, `intercept_`, `coef_` and `coef_names_`.
    """

    _label, _classes = "regression", 0

    def __init__(
        self,
        under_cost: float | None = None,
        over_cost: float | None = None,
        *,
        loss: str | None = None,
        model: str = "linear",
        l1_ratio: float = 0.0,
        penalty: float | str = "min",
        folds: int = 10,
        cv: Any = None,
        calibration: str = "auto",
        seed: int = 0,
    ) -> None:
        self.under_cost = under_cost
        self.over_cost = over_cost
        self.loss = loss
        self.model = model
        self.l1_ratio = l1_ratio
        self.penalty = penalty
        self.folds = folds
        self.cv = cv
        self.calibration = calibration
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Weights are frequencies, and rows of one group stay in one fold."""
        X, y = self._checked(X, reset=True), _checked_target(y, np.float64)
        self._train(X, y, Target("y", "regression"), sample_weight, groups)
        return self

    def predict(self, X: Any) -> Floats:
        return self._predict(X).prediction

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # R² rewards the mean, which unequal costs do not aim at.
        tags.regressor_tags.poor_score = (self.under_cost or 1) != (self.over_cost or 1)
        return tags


def _checked_target(y: Any, dtype: type | None) -> Any:
    if y is None:
        raise CostfitError("This estimator requires y to be passed, but the target y is None.")
    return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)


def _checked_weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    rules = {"ensure_2d": False, "ensure_non_negative": True, "input_name": "sample_weight"}
    weight: Floats = check_array(sample_weight, dtype=np.float64, **rules)
    if weight.shape != (rows,):
        raise CostfitError(
            f"sample_weight has the shape {weight.shape}. Give one weight for each of {rows} rows."
        )
    if not weight.any():
        raise CostfitError("Every sample weight is zero. Give some rows a weight above zero.")
    return weight


def _numbered(groups: Any) -> Ints:
    """In the order of their text, as `costfit.fit` numbers them, so that both deal the same folds."""
    return np.unique(column_or_1d(groups).astype(str), return_inverse=True)[1]


def _folds_of(splits: Any, rows: int) -> Ints:
    fold, times_held = np.zeros(rows, dtype=np.int64), np.zeros(rows)
    for number, (_, held) in enumerate(splits):
        fold[held] = number
        times_held[held] += 1
    if (times_held != 1).any() or not fold.any():
        raise CostfitError("cv must hold out every row exactly once, as KFold and GroupKFold do.")
    return fold


def _warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        warnings.warn(str(notice), CostfitWarning, stacklevel=4)
