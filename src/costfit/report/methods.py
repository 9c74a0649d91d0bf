"""A draft methods paragraph, built from the settings that were really used.

It follows the analysis items of the TRIPOD+AI checklist: data and outcome, predictors and missing values,
sample size, model building, class imbalance, calibration, validation, measures and software.
"""

from collections import Counter

from costfit.report.presentation import Summary, differing_choices, has_warning, is_unpriced
from costfit.support.wording import count, listed, number, percent, short

_MODELS = {
    "linear": "a linear model",
    "splines": "an additive model of natural cubic splines",
    "trees": "gradient-boosted trees (LightGBM)",
}
_LOSSES = {"logistic": "log", "squared": "squared", "absolute": "absolute (quantile)", "huber": "Huber"}
_SIMPLEST = "the simplest within one paired standard error of the best"
_CALIBRATORS = {"none": "no calibration", "platt": "Platt scaling", "isotonic": "isotonic regression"}


def validation_phrase(summary: Summary) -> str:
    """Where the figures come from, in a few words."""
    validation = summary.get("validation") or {}
    rows = f"{validation.get('rows') or 0:,}"
    if "audit" in summary:
        return f"Judged as given on {rows} rows"
    return {
        "nested": f"Internal validation: {rows} rows, each held out once",
        "holdout": f"Internal validation: {rows} rows set aside at random",
        "time": f"Validation later in time: {rows} of the latest rows",
        "external": f"External validation: {rows} rows of another table",
    }.get(validation.get("method", "none"), "Not validated")


def methods_paragraph(summary: Summary) -> str:
    """Sentences on whatever the summary records."""
    if "audit" in summary:
        parts = [_data(summary), _audit(summary), _measures(summary)]
    else:
        steps = (
            _data,
            _predictors,
            _sample_size,
            _model,
            _tuning,
            _costs,
            _calibration,
            _validation,
            _measures,
        )
        parts = [step(summary) for step in steps]
    if run := summary.get("run"):
        parts.append(f"The analysis used costfit {run['versions']['costfit']}, with seed {run['seed']}.")
    return " ".join(filter(None, parts))


def _data(summary: Summary) -> str:
    if not (data := summary.get("data")):
        return ""
    text = f"The {'simulated ' * bool(data.get('simulated'))}data had {data['rows']:,} rows"
    if data.get("weight") not in (None, data["rows"]):
        text += f", weighted to stand for {count(data['weight'])} cases"
    if data.get("sampling_weight"):
        text += f", with sampling weights ({data['sampling_weight']})"
    if has_warning(summary, "repeated_rows"):
        text += f", of which {data['groups']:,} were no copies; copies were kept in one fold"
    if data.get("group"):
        text += f", in {data['groups']:,} groups ({data['group']})"
    if summary["task"] == "classification":
        text += (
            f". The outcome was {data['target']} = {data['positive']}, with {count(data['events'])} events."
        )
    else:
        text += f". The quantity to predict was {data['target']}."
    return text + " Rows without a target were left out." * has_warning(summary, "missing_target")


def _predictors(summary: Summary) -> str:
    roles = Counter(column["role"] for column in summary.get("columns", []))
    kinds = {"number": "numeric", "category": "categorical", "date": "date"}
    used = [f"{roles[role]:,} {kind}" for role, kind in kinds.items() if roles[role]]
    if not used:
        return ""
    text = f"The candidate predictors were {listed(used)} columns, with no screening on the target."
    if (summary.get("model") or {}).get("kind") == "trees":
        return text
    return (
        f"{text} Numbers were standardised; a missing number took the median and an indicator, and a "
        "missing category was a level of its own. All of this was learned from training rows alone."
    )


def _sample_size(summary: Summary) -> str:
    if summary["task"] != "classification" or not (size := summary.get("sample_size")):
        return ""
    criteria = f"Riley's criteria for {size['parameters']:,} parameters, with an R² of 15% of its maximum,"
    found = f"{criteria} ask for {size['needed']:,} independent cases, and there were {count(size['cases'])}"
    if size["enough"] is None:
        return f"{found}; that covers a linear model, and no such criterion exists for this one."
    return f"{found}: the sample was {'large enough' if size['enough'] else 'too small'}."


def _model(summary: Summary) -> str:
    if not (model := summary.get("model")):
        return ""
    kind, loss = _MODELS.get(model["kind"], model["kind"]), _LOSSES.get(model["loss"], model["loss"])
    text = f"We fitted {kind} by minimising the {loss} loss"
    if model["kind"] != "trees" and summary.get("penalty"):
        ratio = model["l1_ratio"]
        kind = {0: "a ridge", 1: "a lasso"}.get(ratio, f"an elastic-net (L1 ratio {short(ratio)})")
        text += f" with {kind} penalty"
    if others := _options(summary, "model"):
        text += f"; of {listed(others)}, it was {_SIMPLEST}"
    return text + "."


def _tuning(summary: Summary) -> str:
    if not (model := summary.get("model")):
        return ""
    folds = f"{model['folds']}-fold cross-validation"
    folds += ", keeping each group whole" * bool((summary.get("data") or {}).get("group"))
    if model["kind"] == "trees":
        settings = [f"{name.replace('_', ' ')} {_shown(value)}" for name, value in model["settings"].items()]
        unit = "Leaf size is a least sum of the loss's curvature, not a count of rows."
        return f"The trees were tuned by {folds}, which gave {listed(settings, 12)}. {unit}"
    if model["penalty_rule"] == "fixed":
        return f"The penalty was fixed beforehand at {short(summary['penalty'])}."
    rule = {
        "min": "had the lowest held-out loss",
        "1se": "was the largest within one standard error of the best",
    }
    return f"The penalty, {number(summary['penalty'])}, {rule[model['penalty_rule']]} in {folds}."


def _costs(summary: Summary) -> str:
    costs, model = summary["costs"], summary.get("model") or {}
    if is_unpriced(summary):
        return "No costs were stated, so models were compared by squared error."
    if summary["task"] == "regression":
        return (
            f"A unit too low cost {short(costs['under'], 6)}, and a unit too high {short(costs['over'], 6)}."
        )
    text = (
        f"A miss cost {short(costs['miss'], 6)} and a false alarm {short(costs['false_alarm'], 6)}, so cases "
        f"were flagged at a risk of {percent(summary['threshold'])} or more. No class was resampled."
    )
    if model.get("training_loss") == "weighted":
        return (
            f"{text} Training weighted the classes by these costs, and the log of their ratio was then taken "
            "off the score, so that the costs count once."
        )
    won = ", which cross-validated better than weighting them by the costs"
    return f"{text} Training gave the classes equal weight{won * bool(_options(summary, 'training_loss'))}."


def _calibration(summary: Summary) -> str:
    if not (choice := (summary.get("choices") or {}).get("calibration")):
        return ""
    if choice["chosen"] == "offset":
        return (
            "Predictions were shifted by a constant, found out of fold, to cover the intended share of cases."
        )
    if summary["task"] == "regression":
        return ""
    chosen = _CALIBRATORS[choice["chosen"]]
    if others := _options(summary, "calibration"):
        return (
            f"On out-of-fold scores we compared {listed([_CALIBRATORS[name] for name in others])}, and kept "
            f"{_SIMPLEST}: {chosen}."
        )
    return (
        "Risks were not recalibrated."
        if choice["chosen"] == "none"
        else f"Risks were calibrated out of fold by {chosen}."
    )


def _validation(summary: Summary) -> str:
    validation = summary.get("validation") or {}
    rows, refitted = f"{validation.get('rows') or 0:,}", "The final model was then fitted on all rows."
    column = (summary.get("data") or {}).get("time") or "time"
    text = {
        "nested": f"Validation was internal: every step was repeated inside {validation.get('folds')} outer "
        f"folds, and the held-out predictions for {rows} rows were pooled. {refitted}",
        "holdout": f"Validation was internal: every step was repeated without {rows} rows set aside at "
        f"random, and judged on those. {refitted}",
        "time": f"Validation was later in time: every step used earlier rows, by {column}, and was judged on "
        f"{rows} of the latest. {refitted}",
        "external": f"Validation was external: the model was judged on {rows} rows of another table.",
    }.get(validation.get("method", "none"), "The model was not validated.")
    return " ".join(filter(None, [text, validation.get("note"), *differing_choices(summary)]))


def _audit(summary: Summary) -> str:
    audit = summary["audit"]
    judged = (
        "The risks were judged as given" if audit["is_risk"] else "The score's ranking was judged as given"
    )
    return (
        f"{judged} in column {audit['score']}, at a threshold of {percent(summary['threshold'])} set by the "
        "costs. This is external validation only if the score's model never saw these rows. A recalibration "
        f"was chosen and judged by {audit['folds']}-fold cross-validation: {_CALIBRATORS[audit['method']]}."
    )


def _measures(summary: Summary) -> str:
    if not summary.get("decision"):
        return ""
    measures = "errors, R², coverage and cost"
    if summary["task"] == "classification":
        measures = "discrimination (AUC), calibration (curve, slope and intercept), net benefit and cost"
    columns = [table["column"] for table in summary.get("subgroups", [])]
    within = f" The main measures are also given by {listed(columns)}." if columns else ""
    units = "groups" if (summary.get("data") or {}).get("group") else "cases"
    return f"We report {measures}, with 95% intervals from a bootstrap of {units}.{within}"


def _options(summary: Summary, choice: str) -> list[str]:
    """The names that competed in a choice; none where there was no contest."""
    options = ((summary.get("choices") or {}).get(choice) or {}).get("options", [])
    return [option["name"] for option in options] if len(options) > 1 else []


def _shown(value: object) -> str:
    return short(value) if isinstance(value, int | float) else str(value)
