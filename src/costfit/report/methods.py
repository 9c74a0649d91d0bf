"""A draft methods paragraph, built from the settings that were really used.

It follows the analysis items of the TRIPOD+AI checklist: data and outcome, predictors and missing values,
sample size, model building, class imbalance, calibration, validation, measures and software.
"""

from collections import Counter

from costfit.report.names import Names
from costfit.report.presentation import Presentation
from costfit.report.recommendation import differing_choices
from costfit.report.sections import direction_sentence
from costfit.report.summary import Summary
from costfit.support.wording import count, listed, percent

SIMPLEST = "the simplest within one paired standard error of the best"
_LOSSES = {
    "logistic": "log",
    "multinomial": "multinomial log",
    "absolute": "absolute (quantile)",
    "huber": "Huber",
    "cox": "Cox partial likelihood",
    "poisson": "Poisson",
    "tweedie": "Tweedie",
}


def validation_phrase(s: Summary) -> str:
    """Where the figures come from, in a few words."""
    rows = f"{s.validation.rows:,}"
    return {
        "nested": f"Internal validation: {rows} rows, each held out once",
        "holdout": f"Internal validation: {rows} rows set aside at random",
        "time": f"Validation later in time: {rows} of the latest rows",
        "external": f"External validation: {rows} rows of another table",
        "as_given": f"Judged as given on {rows} rows",
        "none": "Not validated",
    }[s.validation.method]


def check_phrase(s: Summary) -> str:
    """The same, for a reader who does not know the terms."""
    rows = f"{s.validation.rows:,}"
    return {
        "nested": "each row was predicted by a model that had not seen it",
        "holdout": f"checked on {rows} rows that it had not seen",
        "time": f"checked on {rows} of the latest rows, which it had not seen",
        "external": f"checked on {rows} rows of another table",
        "as_given": "the score was judged as it stands",
        "none": "not checked on other rows",
    }[s.validation.method]


def methods_paragraph(p: Presentation) -> str:
    s, own = p.s, p.methods()
    sentences = [
        _data(s),
        own.target,
        "Rows without a target were left out." if s.has_warning("missing_target") else "",
        _predictors(s),
        own.sample_size,
        _model(s),
        *_constraints(p.names, p.contents().predicted),
        *own.decision,
        *_ranges(s),
        _validation(s),
        *_parts(s),
        s.validation.note,
        *differing_choices(s),
        _measures(s, own.measures),
        f"The analysis used costfit {s.run.versions['costfit']}, with seed {s.run.seed}.",
    ]
    return " ".join(filter(None, sentences))


def _data(s: Summary) -> str:
    data = s.data
    text = f"The {'simulated ' if data.simulated else ''}data had {data.rows:,} rows"
    if data.weight != data.rows:
        text += f", weighted to stand for {count(data.weight)} cases"
    if data.sampling_weight:
        text += f", with sampling weights ({data.sampling_weight})"
    if s.has_warning("repeated_rows"):
        text += f", of which {data.groups:,} were no copies; copies were kept in one fold"
    if data.group:
        text += f", in {data.groups:,} groups ({data.group})"
    return text + "."


def _predictors(s: Summary) -> str:
    roles = Counter(column.role for column in s.columns or [])
    kinds = {"number": "numeric", "category": "categorical", "date": "date"}
    used = [f"{roles[role]:,} {kind}" for role, kind in kinds.items() if roles[role]]
    parts = [column.name for column in s.columns or [] if column.role == "date part"]
    plural = "s" if sum(roles[role] for role in kinds) > 1 else ""
    sets = [f"{listed(used)} column{plural}"] if used else []
    sets += [f"{listed(parts)} as {'a category' if len(parts) == 1 else 'categories'}"] if parts else []
    if not (sets and s.model):
        return ""
    text = f"The candidate predictors were {', and '.join(sets)}, with no screening on the target."
    return f"{text} {s.model.description.columns}".strip()


def _model(s: Summary) -> str:
    if not (model := s.model):
        return ""
    words, loss = model.description, _LOSSES.get(model.loss, model.loss)
    text = f"We fitted {words.model} by minimising the {loss} loss {words.penalty}".strip()
    if others := s.contested("model"):
        text += f"; of {listed(others)}, it was {SIMPLEST}"
    return f"{text}. {words.tuning}".strip()


def _constraints(names: Names, predicted: str) -> list[str]:
    """Interactions and directions that were set before the fit."""
    model, sentences = names.s.model, []
    if model and model.interactions:
        pairs = "; ".join(" with ".join(map(names.quoted, pair)) for pair in model.interactions)
        sentences.append(
            f"Interactions were specified beforehand, as products of centred numbers and levels: {pairs}."
        )
    if model and model.directions:
        sentences.append("Monotonicity constraints were set beforehand, and held in every fit.")
        sentences.append(direction_sentence(names, predicted))
        if names.s.interval is not None:
            sentences.append("The ends of the ranges were not constrained.")
    return sentences


def _ranges(s: Summary) -> list[str]:
    if s.risk_interval:
        return [
            f"Each risk's {percent(s.risk_interval.share)} interval came from the covariance of the "
            "coefficients and any baseline hazard, and spans the calibrated and the uncalibrated interval."
        ]
    if s.interval is None:
        return []
    return [
        f"Prediction intervals of {percent(s.interval)} were conformal. Out-of-fold errors were divided by "
        "their expected absolute size, from the prediction and a second model of the same kind with a log "
        "link, and their lower and upper quantiles were taken within bands of the prediction.",
        "Their coverage and mean width were measured on the held-out rows." if s.ranges else "",
    ]


def _validation(s: Summary) -> str:
    rows, refitted = f"{s.validation.rows:,}", "The final model was then fitted on all rows."
    if s.validation.from_refits:
        widened = (
            " Since those fits share their rows, the intervals of the overall "
            f"figures were made {s.validation.widening} times as wide."
        )
        return (
            f"Validation was internal and reused the tuning: each of {rows} rows was predicted by the "
            "cross-validation fit that had not seen it. The calibration and all later choices were repeated "
            "without that fifth of the rows, but the search for settings was not, which may flatter the "
            f"model slightly.{widened if s.validation.widening else ''}"
        )
    return {
        "nested": f"Validation was internal: every step was repeated inside {s.validation.folds} outer "
        f"folds, and the held-out predictions for {rows} rows were pooled. {refitted}",
        "holdout": f"Validation was internal: every step was repeated without {rows} rows set aside at "
        f"random, and judged on those. {refitted}",
        "time": f"Validation was later in time: every step used earlier rows, by {s.data.time}, and was "
        f"judged on {rows} of the latest. {refitted}",
        "external": f"Validation was external: the model was judged on {rows} rows of another table.",
        "as_given": "",
        "none": "The model was not validated.",
    }[s.validation.method]


def _parts(s: Summary) -> list[str]:
    if s.periods:
        return [f"Those rows formed {len(s.periods)} periods, each predicted by a model of all earlier rows."]
    if s.sites:
        return [
            f"Each of {len(s.sites)} sites was judged by a model that never saw it, and their figures were "
            "pooled by random-effects meta-analysis (REML), with a 95% prediction interval for a new site."
        ]
    return []


def _measures(s: Summary, measures: str) -> str:
    if not s.decision:
        return ""
    columns = [table.column for table in s.subgroups or []]
    within = f" The main measures are also given by {listed(columns)}." if columns else ""
    units = "groups" if s.data.group else "cases"
    return f"We report {measures}, with 95% intervals from a bootstrap of {units}.{within}"
