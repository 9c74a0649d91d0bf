"""Setting rows aside, repeating the method without them, and judging it on them.

A slow model is not tuned again by default. The refits of its tuning are judged, each on the fold that it
left out, and only the steps after the tuning are repeated.

The validated fits may choose another calibrator, loss or kind of model than the saved one;
`validation.choices` lists theirs.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from datetime import date, timedelta
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.assess.coverage import judge_ranges
from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import Judgement
from costfit.assess.parts import judge_periods, judge_sites
from costfit.assess.verdicts import above
from costfit.columns.folds import latest_rows
from costfit.columns.sample import Census, Sample, join_rows
from costfit.errors import CostfitError, Notice
from costfit.learners.catalogue import MANY_CASES, references_for
from costfit.learners.protocol import Source
from costfit.model.predictor import Predictor
from costfit.model.ranges import Ranges
from costfit.policies.policy import Policy
from costfit.report.summary import ValidationMethod, ValidationSection
from costfit.sources.memory import MemorySource
from costfit.support import second_process
from costfit.support.arrays import Floats, Mask
from costfit.support.progress import Progress
from costfit.support.threads import workers
from costfit.tasks.task import Predict, ReferenceModels, Task
from costfit.workflow.plan import Plan
from costfit.workflow.procedure import Trained, choose_again, deal_folds, fold_count, train

OUTER_FOLDS = 5
# Up to this size, five more fits take only seconds.
QUICK_ROWS = 20_000
QUICK_CELLS = 500_000
# Below these, a fifth of the table would hold under 200 events, or under 20 groups.
FEW_EVENTS = 1_000
FEW_GROUPS = 100
QUICK_MODELS = ("linear", "splines")
SLOW_MODELS = ("trees", "network", "blend", "auto")
# Each fold trains the refits that predict the others, so a chance likeness of two rows counts twice, which
# resampling cannot see. Scores of pure noise then have twice the variance. See benchmarks/validation.py.
WIDENING, WIDENING_FOR_NOISE = 1.25, 1.5
# No more of the latest fifths are held out, so that the first model still learns from two.
MOST_PERIODS = 3
# With fewer rows, or cases of the rarer class, a period's figures are mostly noise.
ROWS_A_PERIOD = 400
EVENTS_A_PERIOD = 50


class Splits(Struct, frozen=True):
    """A way to validate. Each pair of training and held-out rows is built when it is needed."""

    method: ValidationMethod
    pairs: Sequence[Callable[[], tuple[Source, Source]]] = ()
    notices: tuple[Notice, ...] = ()
    sites: tuple[str, ...] = ()
    """The labels of the groups, where each is judged on its own too."""
    periods: Sequence[tuple[str, str]] = ()
    """The first and last time of each pair's held-out rows."""
    from_refits: bool = False
    """Whether the pairs are made of the folds of the tuning, whose refits are judged."""
    ahead: Sequence[Callable[[], tuple[Trained, ReferenceModels]]] = ()
    """What the first pairs' training rows give, where that work has begun elsewhere."""

    @property
    def trains_again(self) -> bool:
        return not (self.from_refits or self.method in ("none", "external"))

    @property
    def effort(self) -> float:
        """About how long it takes, beside 1 for training on all rows."""
        if not self.trains_again:
            return 0.04 * len(self.pairs)
        return (0.7 if self.method == "time" else 0.85) * len(self.pairs)


def split_by_folds(source: Source, plan: Plan) -> Splits:
    """`nested` holds out each fifth of the groups in turn, and `holdout` one of them.

    By default every site is held out: alone, where that is quick.
    """
    method, census = plan.settings.validation, source.census
    if method == "none":
        return Splits("none")
    if census.scarce_groups < 3:  # one to hold out, and two to tune on
        message = "There are too few cases to hold any out, so nothing shows whether the model works."
        return Splits("none", notices=(Notice("not_validated", message, "Collect more rows."),))
    sites = source.sample.sites if isinstance(source, MemorySource) and method != "holdout" else ()
    if sites and method == "auto" and plan.settings.model in QUICK_MODELS and _is_quick(census, len(sites)):
        assert isinstance(source, MemorySource) and source.sample.group is not None
        site = np.minimum(source.sample.group, len(sites))  # rows without a label are held out together
        pairs = [partial(_pair, source, site != each, site == each) for each in np.unique(site)]
        return Splits("nested", pairs, sites=sites)
    from_refits = method == "auto" and _refits_suffice(census, plan)
    if method == "auto":
        method = "nested" if sites or _is_quick(census) or _has_few_cases(census) else "holdout"
    count = min(OUTER_FOLDS, census.scarce_groups)
    fifths = range(count) if method == "nested" else [count // 2]
    if from_refits:
        assert isinstance(source, MemorySource)
        tuned_on = deal_folds(source, plan)
        fifth = tuned_on.fold % OUTER_FOLDS
        pairs = [partial(_pair, tuned_on, fifth != each, fifth == each) for each in fifths]
        return Splits(method, pairs, sites=sites, from_refits=True)
    in_folds = source.with_folds(count, plan.settings.seed + 1)
    return Splits(method, [partial(in_folds.split, each) for each in fifths], sites=sites)


def _refits_suffice(census: Census, plan: Plan) -> bool:
    """A refit that left out over a fifth of the rows would make the saved model look worse than it is."""
    if plan.settings.model == "trees" and census.cases > MANY_CASES and census.scarce_cases >= FEW_EVENTS:
        return False  # they may merge the folds into three
    return plan.settings.model in SLOW_MODELS and fold_count(census, plan.settings.folds) >= OUTER_FOLDS


def _pair(source: MemorySource, training: Mask, held: Mask) -> tuple[Source, Source]:
    return source.where(training), source.where(held)


def _is_quick(census: Census, fits: int = OUTER_FOLDS) -> bool:
    rows = census.rows * fits / OUTER_FOLDS
    return rows <= QUICK_ROWS and rows * census.columns <= QUICK_CELLS


def _has_few_cases(census: Census) -> bool:
    return census.scarce_cases < FEW_EVENTS or census.scarce_groups < FEW_GROUPS


def split_by_time(source: MemorySource, column: str) -> Splits:
    """Hold out the latest fifths of the rows in turn, less those whose group was already seen."""
    sample = source.sample
    time, group = sample.time, sample.group
    assert time is not None
    late = latest_rows(time, sample.weight, 1 / OUTER_FOLDS)
    if late.all():
        raise CostfitError(f"Every row has the same {column!r}, so none is later. Leave out --time.")
    if source.where(~late).census.scarce_groups < 2:
        raise CostfitError(
            f"The rows that come first by {column!r} hold too few cases to train on. Leave out --time."
        )
    only_new, notices = False, []
    if group is not None:
        only_new = 4 * sample.weight[late] @ ~np.isin(group[late], group[~late]) >= sample.weight[late].sum()
        if not only_new:
            message = "Most of the latest rows belong to groups that the earlier rows have too."
            advice = "The figures hold for groups already seen; validate without --time to judge new ones."
            notices.append(Notice("groups_span_time", message, advice))

    def judged(earlier: Mask, period: Mask) -> Mask:
        return period & ~np.isin(group, group[earlier]) if group is not None and only_new else period

    pairs = [(~late, judged(~late, late))]
    for fifths in range(2, MOST_PERIODS + 1):
        earlier = ~latest_rows(time, sample.weight, fifths / OUTER_FOLDS)
        if not (period := pairs[0][0] & ~earlier).any():  # one moment spans this whole fifth
            continue
        held = judged(earlier, period)
        if not all(_fills_a_period(source, rows) for rows in (earlier, held, pairs[0][1])):
            break
        pairs.insert(0, (earlier, held))
    spans = [(_moment(time[held].min(), sample), _moment(time[held].max(), sample)) for _, held in pairs]
    return Splits("time", [partial(_pair, source, *pair) for pair in pairs], tuple(notices), periods=spans)


def _fills_a_period(source: MemorySource, rows: Mask) -> bool:
    if source.sample.cases[rows].sum() < ROWS_A_PERIOD:
        return False
    census = source.where(rows).census
    return census.scarce_cases >= EVENTS_A_PERIOD and census.scarce_groups >= 2


def _moment(time: float, sample: Sample) -> str:
    return str(date(1970, 1, 1) + timedelta(days=time)) if sample.dated else f"{time:.12g}"


def train_ahead(splits: Splits, plan: Plan) -> Splits:
    """The same splits, with the method already trained on the first."""
    pair = splits.pairs[0]()
    ahead = _train_on(lambda: pair, plan)
    return replace(splits, pairs=[lambda: pair, *splits.pairs[1:]], ahead=[lambda: ahead])


def share_training(splits: Splits, plan: Plan) -> Splits:
    """The same splits, which the second process trains on from the last, and `validate` from the first."""
    begun = [second_process.begin(partial(_train_on, pair, plan)) for pair in reversed(splits.pairs)]
    return replace(splits, ahead=begun[::-1])


def _train_on(pair: Callable[[], tuple[Source, Source]], plan: Plan) -> tuple[Trained, ReferenceModels]:
    training, _ = pair()
    trained = train(training, plan.for_validation(), Progress())
    return trained, plan.task.reference_models(training, trained.best.loss)


def validate(
    final: Trained, policy: Policy, source: Source, plan: Plan, splits: Splits, progress: Progress
) -> tuple[ValidationSection, Judgement]:
    """How the method was validated, and what the held-out rows showed. `policy` is the saved model's."""
    rounds = len(splits.pairs)
    if not rounds:
        return ValidationSection(splits.method, 0, 0, {}, folds=0), Judgement({}, {}, [])
    saved, rows, groups = (final.best.predictor, policy), 0, 0
    parts, about_benchmarks, choices = [], [], []
    notices: dict[Notice, None] = {}
    for number, (pair, stretch) in enumerate(
        zip(splits.pairs, progress.divide([1] * rounds), strict=True), 1
    ):
        training, held = pair()
        stretch = stretch.named(f"Validating, {number} of {rounds}" if rounds > 1 else "Validating")
        if number <= len(splits.ahead):
            trained, reference_models = splits.ahead[number - 1]()
        else:
            if splits.from_refits:
                assert isinstance(training, MemorySource)
                trained = choose_again(final, training, plan)
            else:
                trained = final if training is source else train(training, plan.for_validation(), stretch)
            reference_models = plan.task.reference_models(training, trained.best.loss)
        references = references_for(plan.settings.model)
        beside = (
            train(training, replace(plan, learners=references), Progress()).candidates if references else {}
        )
        for fit, unseen in _by_refit(trained, held) if splits.from_refits else [(trained, held)]:
            kinds = {name: each.predictor for name, each in {**beside, **fit.candidates}.items()}
            refit = fit.best.predictor, policy if fit is final else _policy(plan.task, fit, training)
            compared = kinds if len(kinds) > 1 else {}
            parts.append(
                unseen.inspect(
                    partial(_predict, plan.task, refit, saved, reference_models, compared, fit.ranges)
                )
            )
        notices.update(dict.fromkeys(reference_models.notices))
        choices.append(trained.chosen)
        about_benchmarks.append(reference_models)
        rows += held.census.rows
        groups += held.census.groups
    pooled = join_rows(parts)
    decided = copy(plan.task)
    decided.policy = policy
    judge = decided.judge()
    widening = WIDENING if splits.from_refits and rounds > 1 else None
    with workers():  # a sum that BLAS splits among threads is rounded otherwise
        judgement = judge.judge(replace(pooled, widening=widening or 1.0), plan.settings.seed)
        if widening and not above(judgement.sections["decision"].gain_over_constant, 0):
            widening = WIDENING_FOR_NOISE
            judgement = judge.judge(replace(pooled, widening=widening), plan.settings.seed)
    if splits.sites:
        judgement.sections.update(judge_sites(judge, pooled, splits.sites))
    if len(splits.periods) > 1:
        judgement.sections.update(judge_periods(judge, parts, splits.periods))
        for name, figure in judge.monitor(pooled).items():  # every figure of a period has a pooled one
            judgement.metrics.setdefault(name, figure)
    if final.ranges:
        judgement = judgement.joined(judge_ranges(pooled, final.ranges.share, plan.settings.seed))
    chosen = {name: [each[name] for each in choices] for name in final.chosen}
    validation = ValidationSection(
        splits.method,
        rows,
        groups,
        judgement.metrics,
        rounds,
        chosen,
        source.caveat,
        splits.from_refits,
        widening,
    )
    picks = [each.choice for each in about_benchmarks]
    commonest = max(about_benchmarks, key=lambda each: picks.count(each.choice)).sections
    return validation, judgement.joined(Judgement({}, dict(commonest), list(notices)))


def _by_refit(trained: Trained, held: Source) -> Iterator[tuple[Trained, Source]]:
    """Each refit with the rows that it never saw. Folds that were merged share one."""
    assert isinstance(held, MemorySource)
    tunings = [each.tuned for each in trained.candidates.values()] + (
        [trained.sizes] if trained.sizes else []
    )
    merged: dict[tuple[int, ...], list[int]] = {}
    for fold in np.unique(held.fold).tolist():
        merged.setdefault(tuple(id(each.refits[fold]) for each in tunings), []).append(fold)
    for folds in merged.values():
        yield trained.refit(folds[0]), held.where(np.isin(held.fold, folds))


def _policy(task: Task, trained: Trained, source: Source) -> Policy:
    if not task.policy.is_rationed:
        return task.policy
    return task.decide(trained.best.predictor, trained.best.out_of_fold, source)[0]


def _predict(
    task: Task,
    refit: tuple[Predictor, Policy],
    saved: tuple[Predictor, Policy],
    reference_models: ReferenceModels,
    kinds: Mapping[str, Predict],
    ranges: Ranges | None,
    sample: Sample,
) -> HeldOut:
    def run(predictors: Mapping[str, Predict]) -> dict[str, Floats]:
        return {name: predict(sample) for name, predict in predictors.items()}

    model, policy = refit
    rows, as_saved = (each.scored(sample.features, sample.decision_inputs) for each in (model, saved[0]))
    uncalibrated = replace(model, calibrator=task.uncalibrated).from_score(rows.score, sample.decision_inputs)
    steps = run(reference_models.steps) | {"Tuned": uncalibrated.prediction, "Calibrated": rows.prediction}
    flags, admitted = policy.counted(rows, saved[1], as_saved, sample)
    low, high = ranges.ends(sample.features, steps["Calibrated"]) if ranges else (None, None)
    return replace(
        HeldOut.of(sample, steps["Calibrated"]),
        uncalibrated=steps["Tuned"],
        low=low,
        high=high,
        benchmarks=run(reference_models.benchmarks),
        steps=steps,
        candidates=run(kinds),
        admitted=run(reference_models.admitted) | admitted,
        flags=flags,
        baseline=reference_models.baseline(sample) if reference_models.baseline else None,
        extras=task.extra_predictions(model, sample),
    )
