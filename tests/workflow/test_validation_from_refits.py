"""By default a slow model is tuned once, and the refits of that tuning are judged."""

import numpy as np
import polars as pl
import pytest
from helpers import metric, mixed_table
from msgspec import field
from msgspec.structs import replace
from sklearn.metrics import log_loss

import costfit
from costfit.columns.prepare import prepare
from costfit.columns.response import Response
from costfit.learners import catalogue
from costfit.learners.linear import LinearLearner
from costfit.learners.penalised import PenaltyChoice
from costfit.options.calls import FitOptions
from costfit.support.progress import Progress
from costfit.workflow.plan import Request
from costfit.workflow.procedure import choose_again, deal_folds, train
from costfit.workflow.validation import split_by_folds

TABLE = mixed_table(300).select("x", "z", "ward", "y")


class Watched(LinearLearner, frozen=True):
    """A quick stand-in for a slow learner, which keeps what it was given and what it made."""

    calls: list = field(default_factory=list)

    def tune(self, source, loss, progress):
        tuned = super().tune(source, loss, progress)
        self.calls.append((source, tuned))
        return tuned


@pytest.fixture
def calls(monkeypatch):
    learner = Watched(PenaltyChoice(0.01), name="network")
    kind = replace(catalogue.MODELS["network"], learners=lambda *_, **__: [learner])
    monkeypatch.setitem(catalogue.MODELS, "network", kind)
    return learner.calls


def job_and_plan(table, **options):
    request = Request.of(FitOptions(table, "y", **options))
    prepared = prepare(read := request.read(), request.roles)
    plan = request.plan(read, prepared)
    return request.job(read.name, plan.task, prepared), plan


@pytest.mark.parametrize("folds", [7, 10])
def test_each_row_is_judged_by_the_refit_that_left_it_out(calls, folds):
    result = costfit.fit(TABLE, "y", model="network", calibration="none", folds=folds)
    [(source, tuned)] = calls
    risk = 1 / (1 + np.exp(-source.out_of_fold(tuned.refits).score))
    assert metric(result, "log_loss") == pytest.approx(log_loss(source.sample.y, risk))
    found = result.summary["validation"]
    assert (found["method"], found["rows"], found["folds"], found["from_refits"]) == ("nested", 300, 5, True)


@pytest.mark.parametrize(
    ("options", "tunings"), [({"validation": "nested"}, 6), ({"validation": "holdout"}, 2), ({"folds": 3}, 6)]
)
def test_the_tuning_is_repeated_on_request_or_with_few_folds(calls, options, tunings):
    result = costfit.fit(TABLE, "y", model="network", **options)
    assert len(calls) == tunings
    assert "from_refits" not in result.summary["validation"]


def test_the_model_of_a_range_is_tuned_once_too(calls):
    table = TABLE.with_columns(y=pl.col("x") + np.random.default_rng(0).normal(size=300))
    result = costfit.fit(table, "y", model="network", interval=0.8)
    assert len(calls) == 2
    assert result.summary["ranges"]["overall"]["coverage"]["value"] == pytest.approx(0.8, abs=0.06)


def test_held_out_targets_have_no_part_in_the_later_choices():
    job, plan = job_and_plan(TABLE, miss_cost=4, calibration="platt")
    final, rows = train(job.source, plan, Progress()), deal_folds(job.source, plan)
    held = rows.fold % 5 == 2

    def flipped(each):
        y = np.where(held, 1 - each.out_of_fold.y, each.out_of_fold.y)
        return replace(each, out_of_fold=replace(each.out_of_fold, response=Response(y)))

    by_loss = {name: flipped(each) for name, each in final.best.by_loss.items()}
    other = replace(final, candidates={"linear": replace(flipped(final.best), by_loss=by_loss)})
    one, two = (choose_again(each, rows.where(~held), plan).best for each in (final, other))
    assert one.choices == two.choices
    assert len(one.choices["training_loss"].options) == 2
    assert one.predictor.calibrator == two.predictor.calibrator != final.best.predictor.calibrator


def test_no_group_is_on_both_sides(calls):
    job, plan = job_and_plan(TABLE.with_columns(person=np.arange(300) // 3), model="network", group="person")
    splits = split_by_folds(job.source, plan)
    assert splits.from_refits
    for pair in splits.pairs:
        training, held = pair()
        assert not np.isin(held.sample.group, training.sample.group).any()


def test_intervals_are_wider_where_the_scores_may_be_noise(calls):
    rng = np.random.default_rng(1)
    noise = TABLE.with_columns(y=rng.permutation(TABLE["y"].to_numpy()))
    found = costfit.fit(noise, "y", model="network").summary["validation"]
    events = noise["y"].sum()
    error = np.sqrt(301 / (12 * events * (300 - events)))  # of the Mann-Whitney statistic
    assert found["widening"] == 1.5
    assert found["metrics"]["auc"]["high"] - found["metrics"]["auc"]["low"] == pytest.approx(
        1.5 * 2 * 1.96 * error, rel=0.15
    )
    strong = TABLE.with_columns(y=pl.col("x") + rng.normal(size=300) > 0)
    assert costfit.fit(strong, "y", model="network").summary["validation"]["widening"] == 1.25


def test_merged_folds_are_judged_by_the_refit_that_they_share(calls, monkeypatch):
    class Merging(Watched):
        def tune(self, source, loss, progress):
            merged = source.changed(lambda sample: replace(sample, fold=sample.fold % 5))
            tuned = super().tune(merged, loss, progress)
            return replace(tuned, refits=[*tuned.refits] * 2)

    learner = Merging(PenaltyChoice(0.01), name="network", calls=calls)
    kind = replace(catalogue.MODELS["network"], learners=lambda *_, **__: [learner])
    monkeypatch.setitem(catalogue.MODELS, "network", kind)
    result = costfit.fit(TABLE, "y", model="network", calibration="none")
    [(source, tuned)] = calls
    risk = 1 / (1 + np.exp(-source.out_of_fold(tuned.refits).score))
    assert metric(result, "log_loss") == pytest.approx(log_loss(source.sample.y, risk))
