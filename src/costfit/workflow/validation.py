"""Setting rows aside, repeating the method without them, and judging it on them."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from costfit.assess.coverage import judge_ranges
from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import Judgement
from costfit.columns.folds import latest_rows
from costfit.columns.sample import Census, Sample, join_rows
from costfit.errors import CostfitError, Notice
from costfit.learners.catalogue import references_for
from costfit.learners.protocol import Source
from costfit.model.predictor import Predictor
from costfit.model.ranges import Ranges
from costfit.policies.policy import Policy
from costfit.report.summary import ValidationMethod, ValidationSection
from costfit.sources.memory import MemorySource
from costfit.support.arrays import Floats
from costfit.support.progress import Progress
from costfit.tasks.task import Predict, ReferenceModels, Task
from costfit.workflow.plan import Plan
from costfit.workflow.procedure import Trained, train

OUTER_FOLDS = 5
# Up to this size, five more fits take only seconds.
QUICK_ROWS = 20_000
QUICK_CELLS = 500_000
# Below these, a fifth of the table would hold under 200 events, or under 20 groups.
FEW_EVENTS = 1_000
FEW_GROUPS = 100


@dataclass(frozen=True)
class Splits:
    """A way to validate. Each pair of training and held-out rows is built when it is needed."""

    method: ValidationMethod
    pairs: Sequence[Callable[[], tuple[Source, Source]]] = ()
    notices: tuple[Notice, ...] = ()


def split_by_folds(source: Source, plan: Plan) -> Splits:
    """`nested` holds out each fifth of the groups in turn, and `holdout` one of them."""
    method, census = plan.settings.validation, source.census
    if method == "none":
        return Splits("none")
    if census.scarce_groups < 3:  # one to hold out, and two to tune on
        message = "There are too few cases to hold any out, so nothing shows whether the model works."
        return Splits("none", notices=(Notice("not_validated", message, "Collect more rows."),))
    if method == "auto":
        method = "nested" if _is_quick(census) or _has_few_cases(census) else "holdout"
    in_folds = source.with_folds(min(OUTER_FOLDS, census.scarce_groups), plan.settings.seed + 1)
    folds = range(in_folds.fold_count) if method == "nested" else [in_folds.fold_count // 2]
    return Splits(method, [partial(in_folds.split, fold) for fold in folds])


def _is_quick(census: Census) -> bool:
    return census.rows <= QUICK_ROWS and census.rows * census.columns <= QUICK_CELLS


def _has_few_cases(census: Census) -> bool:
    return census.scarce_cases < FEW_EVENTS or census.scarce_groups < FEW_GROUPS


def split_by_time(source: MemorySource, column: str) -> Splits:
    """Hold out the latest fifth of the rows, less those whose group was already seen."""
    sample = source.sample
    assert sample.time is not None
    late = latest_rows(sample.time, sample.weight, 1 / OUTER_FOLDS)
    if late.all():
        raise CostfitError(f"Every row has the same {column!r}, so none is later. Leave out --time.")
    earlier = source.where(~late)
    if earlier.census.scarce_groups < 2:
        raise CostfitError(
            f"The rows that come first by {column!r} hold too few cases to train on. Leave out --time."
        )
    held, notices = late, []
    if sample.group is not None:
        fresh = late & ~np.isin(sample.group, sample.group[~late])
        if 4 * sample.weight[fresh].sum() >= sample.weight[late].sum():
            held = fresh
        else:
            message = "Most of the latest rows belong to groups that the earlier rows have too."
            advice = "The figures hold for groups already seen; validate without --time to judge new ones."
            notices.append(Notice("groups_span_time", message, advice))
    return Splits("time", [lambda: (earlier, source.where(held))], tuple(notices))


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
        trained = final if training is source else train(training, plan, stretch)
        reference_models = plan.task.reference_models(training, trained.best.loss)
        model = trained.best.predictor
        uncalibrated = replace(model, calibrator=plan.task.uncalibrated)
        kinds = {name: each.predictor for name, each in trained.candidates.items() if len(plan.learners) > 1}
        if references := references_for(plan.settings.model):
            beside = train(training, replace(plan, learners=references), Progress())
            kinds = {
                name: each.predictor for name, each in {**beside.candidates, **trained.candidates}.items()
            }
        refit = model, policy if trained is final else _policy(plan.task, trained, training)
        parts.append(
            held.inspect(
                partial(
                    _predict, plan.task, refit, saved, uncalibrated, reference_models, kinds, trained.ranges
                )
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
    judgement = decided.judge().judge(pooled, plan.settings.seed)
    if final.ranges:
        judgement = judgement.joined(judge_ranges(pooled, final.ranges.share, plan.settings.seed))
    chosen = {name: [each[name] for each in choices] for name in final.chosen}
    validation = ValidationSection(
        splits.method, rows, groups, judgement.metrics, rounds, chosen, source.caveat
    )
    picks = [each.choice for each in about_benchmarks]
    commonest = max(about_benchmarks, key=lambda each: picks.count(each.choice)).sections
    return validation, judgement.joined(Judgement({}, dict(commonest), list(notices)))


def _policy(task: Task, trained: Trained, source: Source) -> Policy:
    if not task.policy.is_rationed:
        return task.policy
    return task.decide(trained.best.predictor, trained.best.out_of_fold, source)[0]


def _predict(
    task: Task,
    refit: tuple[Predictor, Policy],
    saved: tuple[Predictor, Policy],
    uncalibrated: Predict,
    reference_models: ReferenceModels,
    kinds: Mapping[str, Predict],
    ranges: Ranges | None,
    sample: Sample,
) -> HeldOut:
    def run(predictors: Mapping[str, Predict]) -> dict[str, Floats]:
        return {name: predict(sample) for name, predict in predictors.items()}

    model, policy = refit
    steps = run({**reference_models.steps, "Tuned": uncalibrated, "Calibrated": model})
    rows, as_saved = (each.scored(sample.features, sample.decision_inputs) for each in (model, saved[0]))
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
