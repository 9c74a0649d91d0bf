"""Fits that pair every two flags, for each kind of target, on simulated tables whose truth is known."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import polars as pl
from reference import pairings as manual
from scipy.special import expit, softmax
from scipy.stats import norm

ROWS = 2_000
HORIZON = 5
NOISE = 2.0
CLASSES = ["a", "b", "c"]
MATRIX = {"a": {"wait": 0, "act": 2}, "b": {"wait": 2, "act": 1}, "c": {"wait": 5, "act": 0}}
KINDS = {
    "outcome": {"miss_cost": 4},
    "quantity": {"loss": "squared"},
    "quantile": {"under_cost": 3},
    "amount": {"loss": "poisson"},
    "classes": {"classes": True},
    "time to an event": {"duration": "d", "horizon": HORIZON},
}
MODELS = ("linear", "splines", "trees", "network", "blend", "auto", "points")
RISKS = ("outcome", "time to an event")
VALUES = ("quantity", "quantile", "amount")
PENALISED = ("linear", "splines", "blend", "auto")


@dataclass(frozen=True)
class Choice:
    """Some keywords of `fit`, and the kinds of target and of model that take them."""

    name: str
    keywords: dict
    kinds: tuple = tuple(KINDS)
    models: tuple = MODELS

    def __hash__(self):
        return hash(self.name)


def choice(kinds=tuple(KINDS), models=MODELS, **keywords):
    words = (key if isinstance(value, dict | bool) else f"{key}={value}" for key, value in keywords.items())
    return Choice(",".join(words), keywords, kinds, models)


ONE_SCORE = (*RISKS, *VALUES)
DIRECTED = (*PENALISED, "trees")
# A fit takes one choice from each line. Every line but the first two may also be left out.
FACTORS = {
    "model": [
        choice(("outcome",) if model == "points" else tuple(KINDS), (model,), model=model) for model in MODELS
    ],
    "validation": [
        choice(validation="holdout"),
        choice(validation="none"),
        choice(time="t"),
        choice(test=True),
    ],
    "cases": [choice(weight="w"), choice(sampling_weight="w"), choice(group="g")],
    "shape": [
        choice(ONE_SCORE, DIRECTED, increasing="x"),
        choice(ONE_SCORE, DIRECTED, decreasing="z"),
        choice(models=PENALISED, interact="x:ward"),
        choice(models=("linear",), bands="z"),
    ],
    "beside": [
        choice(subgroup="ward"),
        choice(baseline="b"),
        choice(exclude="unit=closed"),
        choice(("outcome",), acted="a"),
        choice(("outcome",), trial="a"),
    ],
    "decision": [
        choice(RISKS, capacity=0.2),
        choice(RISKS, miss_cost=None, event_cost=100, action_cost=15, prevents=0.5),
        choice(RISKS, miss_cost="stake", false_alarm_cost=2, capacity=0.3),
        choice(RISKS, prevalence=True),
        choice(VALUES, interval=0.9),
        choice(RISKS, ("linear", "splines"), interval=0.95),
        choice(("quantity", "quantile"), over_cost=2),
        choice(("classes",), cost_matrix=MATRIX),
    ],
    "target": [
        choice(RISKS, calibration="isotonic"),
        choice(("time to an event",), competing="died"),
        choice(("quantity",), loss="huber"),
        choice(("amount",), exposure="e"),
        choice(("amount",), loss="tweedie"),
    ],
    "method": [
        choice(models=PENALISED, l1_ratio=1.0),
        choice(("outcome", "quantity", "amount"), ("linear",), solver="gd"),
        choice(("outcome", "quantity", "amount", "classes"), ("linear", "splines"), cluster=True),
    ],
}
CLASHES = [
    {"solver", "increasing"},
    {"solver", "decreasing"},
    {"cluster", "acted"},
    {"cluster", "trial"},
    {"cluster", "time"},
    {"cluster", "test"},
]


@dataclass(frozen=True)
class Pairing:
    kind: str
    choices: tuple

    def __str__(self):
        return ",".join([self.kind.replace(" ", "_"), *(each.name for each in self.choices)])

    @property
    def keywords(self):
        return KINDS[self.kind] | {
            key: value for each in self.choices for key, value in each.keywords.items()
        }

    @property
    def is_allowed(self):
        model, given = self.keywords["model"], self.keywords.keys()
        if self.kind in RISKS and {"interval", "l1_ratio"} <= given:
            return False
        return all(model in each.models for each in self.choices) and not any(c <= given for c in CLASHES)


def covering(kind):
    """Few fits, in which every two choices that may meet do meet."""
    lines = [
        [each for each in choices if kind in each.kinds] + [Choice(f"no {name}", {})] * (place > 1)
        for place, (name, choices) in enumerate(FACTORS.items())
    ]
    allowed = [choices for choices in product(*lines) if Pairing(kind, choices).is_allowed]
    number = {each: place for place, each in enumerate(each for line in lines for each in line)}
    order = np.random.default_rng(0).permutation(len(allowed))
    places = np.array([[number[each] for each in allowed[row]] for row in order])
    pairs = np.column_stack(
        [places[:, i] * len(number) + places[:, j] for i, j in combinations(range(len(lines)), 2)]
    )
    unmet = np.bincount(pairs.ravel()) > 0
    while unmet.any():
        best = unmet[pairs].sum(axis=1).argmax()
        unmet[pairs[best]] = False
        yield Pairing(kind, tuple(each for each in allowed[order[best]] if each.keywords))


def matrix():
    return [pairing for kind in KINDS for pairing in covering(kind)]


def sample():
    """Two fits for each kind of target, which between them make as many different choices as they can."""
    chosen, made = [], set()
    for fits in 2 * [list(covering(kind)) for kind in KINDS]:
        chosen.append(max(fits, key=lambda each: (len({*each.choices} - made), each not in chosen)))
        made |= {*chosen[-1].choices}
    return chosen


def simulate(pairing, seed, rows=ROWS, fault=0.0):
    """A table, and what the model should predict for each row. `fault` moves every true score."""
    rng, keywords = np.random.default_rng(seed), pairing.keywords
    x, z, ward = rng.normal(size=rows), rng.uniform(-1.5, 1.5, rows), rng.choice(["A", "B", "C"], rows)
    score = 0.9 * x - 0.6 * z + 0.7 * (ward == "B") + fault
    columns = {"x": x.round(3), "z": z.round(3), "ward": ward}
    beside = {
        # A --weight counts cases that all had the row's fate, so many would overstate the evidence.
        "w": 1 + (rng.random(rows) < (0.03 if "weight" in keywords else 0.5)),
        "g": [f"{seed}-{row // 3}" for row in range(rows)],
        "t": np.datetime64("2024-01-01") + rng.integers(0, 40, rows),
        "b": x + rng.normal(0, 1.5, rows),
        "stake": rng.integers(2, 9, rows),
        "e": rng.uniform(0.5, 2, rows),
    }
    columns |= {name: values for name, values in beside.items() if name in map(str, keywords.values())}
    if "exclude" in keywords:
        columns["unit"] = np.full(rows, "open")
    target, truth = TARGETS[pairing.kind](rng, score, keywords, columns)
    return pl.DataFrame(columns | target), truth


def outcome(rng, score, keywords, columns):
    risk = expit(score - 1)
    return {"y": (rng.random(len(risk)) < risk).astype(int)}, risk


def quantity(rng, score, keywords, columns):
    mean, noise = 30 + 3 * score, rng.normal(0, NOISE, len(score))
    under, over = keywords.get("under_cost", 1), keywords.get("over_cost", 1)
    if "loss" not in keywords:
        return {"y": mean + noise}, mean + NOISE * norm.ppf(under / (under + over))
    errors, expectile = NOISE * norm.ppf(np.linspace(0.0005, 0.9995, 1000)), 0.0
    for _ in range(20):
        expectile = np.average(errors, weights=np.where(errors > expectile, under, over))
    return {"y": mean + noise}, mean + expectile


def amount(rng, score, keywords, columns):
    mean = columns.get("e", 1) * np.exp(0.5 + 0.5 * score)
    return {"y": rng.poisson(mean)}, mean


def classes(rng, score, keywords, columns):
    scores = np.c_[-score, np.zeros(len(score)), score - 0.5]
    drawn = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return {"y": np.array(CLASSES)[drawn]}, softmax(scores, axis=1)


def time_to_event(rng, score, keywords, columns):
    hazard, rival = 0.07 * np.exp(0.8 * score), 0.05 if "competing" in keywords else 1e-12
    times = np.c_[rng.exponential(1 / hazard), rng.exponential(1 / rival, len(score))]
    times = np.c_[times, rng.uniform(2, 15, len(score))]
    risk = hazard / (hazard + rival) * -np.expm1(-HORIZON * (hazard + rival))
    return {"d": times.min(axis=1).round(2), "y": np.array(["1", "died", "0"])[times.argmin(axis=1)]}, risk


TARGETS = dict(zip(KINDS, (outcome, quantity, quantity, amount, classes, time_to_event), strict=True))


def training(pairing):
    """The table and the keywords of a fit. For --prevalence, half the cases with a 0 are left out."""
    keywords, (table, _), (test, _) = pairing.keywords, simulate(pairing, 0), simulate(pairing, 1, ROWS // 2)
    prevents = keywords.get("prevents", 0.7)
    if "prevalence" in keywords:
        keywords["prevalence"] = float(simulate(pairing, 2, 100_000)[1].mean())
        if keywords.keys() & {"acted", "trial"}:  # the rate as it was observed, after the action
            keywords["prevalence"] *= 1 - 0.3 * prevents
        if pairing.kind == "outcome":
            table, test = (
                each.filter((pl.col("y") == 1) | (pl.int_range(pl.len()) % 2 == 0)) for each in (table, test)
            )
    if "exclude" in keywords:  # rows that would spoil the model, were they fitted
        table = pl.concat([table, table.head(ROWS // 2).with_columns(-pl.col("x"), unit=pl.lit("closed"))])
    if keywords.keys() & {"acted", "trial"}:
        table, test = acted_on(table, prevents), acted_on(test, prevents)
    if "test" in keywords:
        keywords["test"] = test
    return table, keywords


def acted_on(table, prevents):
    """Three cases in ten, drawn by chance, get an action that prevents this share of events."""
    acted, prevented = np.random.default_rng(4).random((2, len(table))) < [[0.3], [prevents]]
    return table.with_columns(a=acted.astype(int), y=table["y"] * pl.Series(~(acted & prevented)).cast(int))


def documented():
    """Each cell of the manual's table: the kind of target, the row's keywords, and its yes or no."""
    for row in manual.ROWS:
        for kind, flags in zip(KINDS, manual.KINDS.values(), strict=True):
            yield kind, manual.keywords_of(row), manual.reason_against(flags, row) is None
