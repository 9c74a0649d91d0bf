"""The method as scikit-learn estimators: tuned and calibrated, with validation left to the caller."""

import warnings
from collections.abc import Iterable
from dataclasses import field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import UNSET, structs
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from costfit.api.fit_arguments import (
    checked_target,
    checked_weights,
    class_labels,
    folds_of,
    numbered,
    place_of_event,
    with_response,
)
from costfit.api.indicator_runs import Runs
from costfit.api.readers import FrameReader, collected, learn_reader
from costfit.columns.cases import group_copies
from costfit.columns.placeholders import implausible_values
from costfit.columns.prepare import Prepared
from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.columns.target import Target
from costfit.errors import CostfitError, CostfitWarning, Notice
from costfit.learners.catalogue import MODELS
from costfit.learners.scorer import all_terms, term_names
from costfit.model.profile import surprise_notices
from costfit.options.calls import Settings
from costfit.options.declaring import Heading, documented, group, option
from costfit.options.groups import ClassifierOptions, Cost, RegressorOptions
from costfit.policies.choosing import Choosing
from costfit.policies.flagging import ACTION_KEYWORDS, MISTAKE_KEYWORDS, Flagging
from costfit.policies.policy import Scored
from costfit.sources.memory import MemorySource
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import is_never_negative
from costfit.support.progress import Progress
from costfit.support.spelling import constructor_suggests_keywords, did_you_mean, suggests_keywords
from costfit.support.threads import refuse_broken_fork
from costfit.tables.levels import spell
from costfit.tables.table import Table
from costfit.tasks.amount.task import AmountTask
from costfit.tasks.catalogue import roles_for, task_for
from costfit.workflow.pipeline import Job, build_model
from costfit.workflow.plan import Plan, read_shape
from costfit.workflow.procedure import train, train_on_folds
from costfit.workflow.summary import training_notices


@group
class _CostEstimator(BaseEstimator):
    """A dense or sparse array holds numbers, NaN being missing. A frame is read as in `costfit.fit`."""

    cv: Any = option(
        Heading.PYTHON,
        "",
        "A scikit-learn splitter in place of the folds. It must hold out each row just once.",
        default=None,
    )

    def set_params(self, **params: Any) -> Self:
        """Change parameters, as for any scikit-learn estimator."""
        known = self.get_params()
        for name in params.keys() - known.keys():
            hint = did_you_mean(name, known)
            raise CostfitError(f"Invalid parameter {name!r} for estimator {type(self).__name__}.{hint}")
        super().set_params(**params)
        return self

    def _settings(self) -> Settings:
        return Settings.among(self)

    def _train(self, X: Any, y: Floats, target: Target, sample_weight: Any, groups: Any) -> None:
        check_consistent_length(X, y, groups)
        weight = checked_weights(sample_weight, len(y))
        counted: Ints = np.flatnonzero(weight)
        if target.is_measured:
            target = structs.replace(target, never_negative=is_never_negative(y[counted], weight[counted]))
        task, classes = task_for(self._settings(), target.task).for_target(target), target.classes
        if len(np.unique(y[counted])) < min(classes, 2):
            raise CostfitError("y has only one class among the rows that count. Both classes are needed.")
        group = None if groups is None else numbered(groups)
        roles = roles_for(task, target.name)
        self._reader, group, notices = learn_reader(X, y, weight, group, roles, roles.trend_only)
        _warn(notices)
        decision_inputs, _ = self._reader.decision_inputs(X, roles.decision_inputs)
        schema = self._reader.schema
        shape = read_shape(task.settings, Table(pl.DataFrame(schema=schema.names), "X"), schema)
        # Trees split a category otherwise than its indicators, and a shape names the matrix's own columns.
        additive = MODELS[task.settings.model].additive and not shape
        runs = Runs.find(X) if issparse(X) and additive and not roles.reader.companions else None
        features = runs.fold(X) if runs else self._reader.features(X)[0]
        plan = Plan.of(task, shape, indicators=runs.indicators if runs else 0)
        sample = Sample(
            features,
            Response(y),
            weight,
            group,
            decision_inputs=decision_inputs,
            classes=len(target.class_labels),
        )
        sample, counted = with_response(sample, task, roles)
        if not classes:
            _warn(implausible_values({"y": y[counted]}))
        if self.cv is None:
            sample, copies = group_copies(sample.take(counted))
            _warn(copies)
        else:
            fold = folds_of(check_cv(self.cv, y, classifier=classes > 0).split(X, y, groups), len(y))
            sample = structs.replace(
                sample.take(counted), fold=np.unique(fold[counted], return_inverse=True)[1]
            )
        job: Job[MemorySource] = Job.of("X", task, roles, Prepared(sample, schema, target, (), ()))
        trained = (train if self.cv is None else train_on_folds)(job.source, plan, Progress())
        _warn(it for it in training_notices(trained, plan, job.source.census) if it.code == "not_converged")
        self.model_, notices = build_model(job, trained.calibrated, unfold=runs.unfold if runs else None)
        _warn(notices)

        best, scorer = trained.best, self.model_.scorer
        self.penalty_ = best.tuned.settings.get("penalty")
        intercepts = [part.intercept() for part in scorer.parts]
        self.intercept_: Any = np.array(intercepts, dtype=np.float64) - best.predictor.shift
        self.coef_ = np.array([[term.value for term in all_terms(part)] for part in scorer.parts])
        self.coef_names_ = term_names(all_terms(scorer.parts[0]))
        if not classes:
            self.coef_, self.intercept_ = self.coef_[0], intercepts[0]

    def _checked(self, X: Any, reset: bool) -> Any:
        refuse_broken_fork()
        X = collected(X)
        by_rules = hasattr(X, "columns") if reset else isinstance(self._reader, FrameReader)
        if by_rules and hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if by_rules:  # an array in place of the frame, whose values may be text
            values = X.toarray() if issparse(X) else X
            return validate_data(self, values, reset=False, dtype=None, ensure_all_finite=False)
        rules = {
            "accept_sparse": "csr",
            "dtype": np.float64,
            "ensure_all_finite": "allow-nan",
            "ensure_min_samples": 2 if reset else 1,
        }
        X = validate_data(self, X, reset=reset, **rules)
        if issparse(X) and not X.has_canonical_format:  # entries for one cell add up
            X = X.copy()
            X.sum_duplicates()
        return X

    def _predict(self, X: Any, deciding: bool = False) -> Scored:
        check_is_fitted(self)
        model, X = self.model_, self._checked(X, reset=False)
        flags = model.calibrator.columns | (model.decision.columns if deciding else {})
        decision_inputs, findings = self._reader.decision_inputs(X, flags)
        parts, first = [], 0
        for features, found in self._reader.batches(X):
            own = {name: values[first : first + len(features)] for name, values in decision_inputs.items()}
            rows, unlike_training = model.scored(features, own)
            parts.append(rows)
            first += len(features)
            findings += found + unlike_training
        prediction = np.concatenate([part.prediction for part in parts])
        _warn(surprise_notices(+findings))
        return Scored(prediction, np.concatenate([part.score for part in parts]), decision_inputs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


@constructor_suggests_keywords
@group
class CostClassifier(ClassifierMixin, _CostEstimator, ClassifierOptions):
    """Calibrated risks of two or more classes; `predict` gives the action that the costs call for.

    It tunes and calibrates as `costfit.fit` does. With more than two classes, every mistake costs the same
    unless there is a `cost_matrix`. Of two, `positive` defaults to the later of the sorted labels, but must
    be given where labels are words and costs differ.

    Attributes
    ----------
    model_ : Model
        The whole model, which can be saved.
    classes_ : ndarray
        The sorted labels.
    threshold_ : float or None
        The risk from which a case is flagged, where there is one for all cases.
    penalty_ : float or None
        The penalty that was chosen.
    intercept_, coef_, coef_names_
        The terms of the score, before calibration.

    Examples
    --------
    >>> import costfit
    >>> from costfit.demos.cohort import simulate_cohort
    >>> stays = simulate_cohort(rows=600)
    >>> costfit.CostClassifier(miss_cost=4).fit(stays[["age"]], stays["readmitted"]).threshold_
    0.2
    """

    miss_cost: Cost = field(default=1.0, kw_only=False)
    false_alarm_cost: Cost = field(default=1.0, kw_only=False)

    @suggests_keywords
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and calibrate the model on these rows.

        Parameters
        ----------
        X : frame, array or sparse matrix
            A frame may hold text and dates. In an array, NaN is a missing number.
        y : array-like
            The target of each row.
        sample_weight : array-like, optional
            How many identical cases each row is.
        groups : array-like, optional
            Rows of one group stay in one fold.

        Returns
        -------
        self
        """
        X, y = self._checked(X, reset=True), checked_target(y, dtype=None)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2 or self.cost_matrix is not None:
            target = Target("y", "multiclass", class_labels=class_labels(self.classes_, self.positive))
            self._train(X, numbers.astype(np.float64), target, sample_weight, groups)
            self.threshold_ = None
            return self
        policy = Flagging.among(vars(self._settings()))
        matters = policy.threshold != 0.5 or bool(policy.capacity or self.prevalence)
        self._event = place_of_event(self.classes_.tolist(), self.positive, matters)
        event = self.classes_[self._event]
        target = Target("y", "classification", spell(event))
        self._train(X, (y == event).astype(np.float64), target, sample_weight, groups)
        self.threshold_ = self.model_.decision.threshold
        return self

    def _settings(self) -> Settings:
        settings = super()._settings()
        if all(getattr(self, name) is None for name in ACTION_KEYWORDS):
            return settings
        # The other form's defaults of 1 were not given.
        unset: dict[str, Any] = {name: None for name in MISTAKE_KEYWORDS if getattr(self, name) == 1}
        return replace(settings, **unset)

    @suggests_keywords
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`.

        Parameters
        ----------
        X : frame, array or sparse matrix
            With the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        if (risk := self._predict(X).prediction).ndim == 2:
            return risk
        return np.column_stack([1 - risk, risk] if self._event else [risk, 1 - risk])

    @suggests_keywords
    def predict(self, X: Any) -> Any:
        """The cheapest action: a label, unless the cost matrix has actions that are no class.

        Parameters
        ----------
        X : frame, array or sparse matrix
            With the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (rows,)
        """
        rows, decision = self._predict(X, deciding=True), self.model_.decision
        if isinstance(decision, Choosing):
            labels = dict(zip(decision.classes, self.classes_, strict=True))
            kind = self.classes_.dtype if labels.keys() >= set(decision.actions) else object
            actions = np.array([labels.get(action, action) for action in decision.actions], dtype=kind)
            return actions[decision.choose(rows.prediction)]
        assert isinstance(decision, Flagging)
        return self.classes_[np.where(decision.flags(rows), self._event, 1 - self._event)]


@constructor_suggests_keywords
@group
class CostRegressor(RegressorMixin, _CostEstimator, RegressorOptions):
    """Predictions of a quantity: the mean or, where a cost is given, the cheapest quantile.

    That is the quantile under_cost / (under_cost + over_cost). `exposure` names a column of X (x0, x1, … in
    an array), which is then no predictor.

    Attributes
    ----------
    model_ : Model
        The whole model, which can be saved.
    penalty_ : float or None
        The penalty that was chosen.
    intercept_, coef_, coef_names_
        The terms of the score, before calibration.

    Examples
    --------
    >>> import costfit
    >>> import numpy as np
    >>> X, noise = np.random.default_rng(0).normal(size=(2, 400, 1))
    >>> costfit.CostRegressor().fit(X, (2 * X + noise / 10).ravel()).coef_.round(1)
    array([2.])
    """

    under_cost: float | None = field(default=None, kw_only=False)
    over_cost: float | None = field(default=None, kw_only=False)

    @suggests_keywords
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and calibrate the model on these rows.

        Parameters
        ----------
        X : frame, array or sparse matrix
            A frame may hold text and dates. In an array, NaN is a missing number.
        y : array-like
            The target of each row.
        sample_weight : array-like, optional
            How many identical cases each row is.
        groups : array-like, optional
            Rows of one group stay in one fold.

        Returns
        -------
        self
        """
        X, y = self._checked(X, reset=True), checked_target(y, np.float64)
        self._train(X, y, Target("y", "regression"), sample_weight, groups)
        return self

    @suggests_keywords
    def predict(self, X: Any) -> Floats:
        """The mean, or the cheapest quantile, of each row's target.

        Parameters
        ----------
        X : frame, array or sparse matrix
            With the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._predict(X).prediction

    @suggests_keywords
    def predict_interval(self, X: Any) -> Floats:
        """Two columns, low and high, between which the share `interval` of new values lies.

        Parameters
        ----------
        X : frame, array or sparse matrix
            With the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (rows, 2)
        """
        check_is_fitted(self)
        if (ranges := self.model_.ranges) is UNSET:
            raise CostfitError("This model has no ranges. Fit it with an interval, such as interval=0.9.")
        X = collected(X)
        prediction, ends = self.predict(X), []
        for features, _ in self._reader.batches(self._checked(X, reset=False)):
            own, prediction = np.split(prediction, [features.height])
            ends.append(np.column_stack(ranges.ends(features, own)))
        return np.concatenate(ends)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # R² rewards the mean, which unequal costs do not aim at.
        tags.regressor_tags.poor_score = (self.under_cost or 1) != (self.over_cost or 1)
        tags.target_tags.positive_only = self.loss in AmountTask.losses
        return tags


CostClassifier.__doc__ = documented(CostClassifier.__doc__, CostClassifier)
CostRegressor.__doc__ = documented(CostRegressor.__doc__, CostRegressor)


def _warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        warnings.warn(str(notice), CostfitWarning, stacklevel=5)
