"""Describe the public surface of the costfit that Python imports, by its public names alone.

At each release, add that release's record, and never edit it afterwards:

    python tests/released/record.py

A release that makes more public first adds it to the lists here.
"""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import costfit
from costfit.cli import main

# Modules whose `__all__` is public, and the further names that the docs show.
MODULES = ["costfit", "costfit.losses", "costfit.plots", "costfit.solvers"]
NAMES = {
    "costfit.demos.boston": ["boston_split", "boston_table"],
    "costfit.demos.cohort": ["simulate_cohort"],
    "costfit.errors": ["ConvergenceWarning", "CostfitError", "CostfitWarning", "DivergenceError"],
}
LOSS_METHODS = ["value", "slope", "curvature"]
METHODS = {
    "costfit.CostClassifier": ["fit", "predict", "predict_proba", "score"],
    "costfit.CostRegressor": ["fit", "predict", "score"],
    **{f"costfit.losses.{name}": LOSS_METHODS for name in ("Absolute", "Huber", "Logistic", "Squared")},
}


def describe():
    """The whole surface, as JSON data."""
    table = simulated_table()
    outcome = {"target": "y", "drop": ["q", "risk"], "miss_cost": 4}
    quantity = {"target": "q", "drop": ["y", "risk"], "under_cost": 3}
    shared = {"folds": 3, "validation": "holdout", "subgroup": "ward"}
    results = {
        "outcome": costfit.fit(table, **outcome, **shared),
        "quantity": costfit.fit(table, **quantity, **shared),
        "audit": costfit.audit(table, target="y", score="risk", miss_cost=4, subgroup="ward"),
    }
    return {
        "commands": commands(),
        "signatures": signatures(results["outcome"]),
        "bases": bases(),
        "attributes": attributes(table, results["outcome"]),
        "loss_must_define": sorted(costfit.losses.Loss.__abstractmethods__),
        "files": {"result.save": saved_files(results["audit"])},
        "predict_columns": {
            name + suffix: result.model.predict(table, explain=explain).columns
            for name, result in results.items()
            for suffix, explain in (("", False), (", explained", True))
        },
        "summary_keys": {name: summary_keys(result.summary) for name, result in results.items()},
    }


def simulated_table(rows=600):
    """Two numbers and a category, an outcome `y`, a quantity `q`, and a `risk` to audit."""
    rng = np.random.default_rng(0)
    x, z, ward = rng.normal(size=rows), rng.normal(size=rows), rng.choice(["A", "B"], rows)
    score = 1.5 * x + z / 2 + (ward == "B") - 1
    y, q = (score + rng.logistic(size=rows) > 0).astype(int), 10 + score + rng.normal(size=rows)
    return pl.DataFrame({"x": x, "z": z, "ward": ward, "y": y, "q": q, "risk": 1 / (1 + np.exp(-score / 2))})


def saved_files(result):
    """The names of the files, once summary.json is seen to have the keys of `result.summary`."""
    with TemporaryDirectory() as folder:
        result.save(folder)
        saved = json.loads(Path(folder, "summary.json").read_text("utf-8"))
        assert summary_keys(saved) == summary_keys(result.summary)
        return sorted(file.name for file in Path(folder).iterdir())


def commands():
    """For each command, its arguments in order and its flags, with their defaults."""
    root = inspect.getmodule(main).app
    named = {"costfit": root} | {f"costfit {name}": command for name, command in root.commands.items()}
    return {name: command_line(command) for name, command in named.items()}


def command_line(command):
    arguments, flags = [], {}
    for parameter in command.params:
        default = parameter.default
        default = (
            "required" if parameter.required else repr(str(default) if isinstance(default, Path) else default)
        )
        if parameter.param_type_name == "argument":
            arguments.append(default)
        else:
            kind = "switch" if parameter.is_flag else "values" if parameter.multiple else "value"
            flags |= dict.fromkeys(parameter.opts + parameter.secondary_opts, f"{kind}, {default}")
    return {"arguments": arguments, "flags": flags}


def public_objects():
    """Everything public, by its import path."""
    names = {module: import_module(module).__all__ for module in MODULES} | NAMES
    return {
        f"{module}.{name}": getattr(import_module(module), name) for module in names for name in names[module]
    }


def is_error(value):
    return isinstance(value, type) and issubclass(value, Exception)


def signatures(result):
    public = public_objects()
    found = {path: value for path, value in public.items() if callable(value) and not is_error(value)}
    for path, methods in METHODS.items():
        found |= {f"{path}.{name}": getattr(public[path], name) for name in methods}
    found |= {"result.save": result.save}
    found |= {"model.predict": result.model.predict, "model.explain": result.model.explain}
    found |= {"result.effects": result.effects, "result.metrics": result.metrics}
    found |= {"model.to_sql": result.model.to_sql, "model.to_xlsx": result.model.to_xlsx}
    return {path: signature(found[path]) for path in sorted(found)}


def signature(function):
    """The names that can be given by position, in order, and the default of every parameter."""
    positional, defaults = [], {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name == "self" or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            positional.append(name)
        defaults[name] = "required" if parameter.default is parameter.empty else default_of(parameter.default)
    return {"positional": positional, "defaults": defaults}


def default_of(value):
    """A function stands as a word, because its name and address are internal."""
    return "a function" if inspect.isfunction(value) else repr(value)


def bases():
    """For each class, the public and built-in classes that `except` and `isinstance` know it by."""
    classes = {path: value for path, value in public_objects().items() if isinstance(value, type)}
    return {
        path: [
            base.__name__
            for base in value.__mro__[1:-1]
            if base in classes.values() or base.__module__ == "builtins"
        ]
        for path, value in classes.items()
    }


def attributes(table, result):
    X = table.select("x").to_numpy()
    frame, y, q = table.select("x", "ward"), table["y"].to_numpy(), table["q"].to_numpy()
    estimators = costfit.CostClassifier().fit(frame, y), costfit.CostRegressor().fit(frame, q)
    returned = {"solve": costfit.solve(X, q), "cv_path": costfit.cv_path(X, y, penalties=[1, 0.1])}
    return {
        **{name: [each for each in dir(value) if each[0] != "_"] for name, value in returned.items()},
        **{
            type(each).__name__: [name for name in dir(each) if re.fullmatch(r"[a-z]\w*_", name)]
            for each in estimators
        },
        "loss": [name for name in ("max_curvature",) if hasattr(costfit.losses.Squared(), name)],
        "costfit": [name for name in ("__version__", *costfit.__all__) if hasattr(costfit, name)],
        "result": [name for name in ("model", "save", "summary") if hasattr(result, name)],
    }


def summary_keys(summary):
    """The keys of each object in a summary, by its path. `[]` stands for the items of a list."""
    found = {}

    def visit(node, path):
        if isinstance(node, dict):
            found[path] = sorted({*found.get(path, ()), *node})
            for key, value in node.items():
                visit(value, f"{path}.{key}")
        elif isinstance(node, list):
            for item in node:
                visit(item, f"{path}[]")

    visit(summary, "summary")
    return found


def as_text(record):
    """JSON with each list on one line."""
    text = json.dumps(record, indent=1, ensure_ascii=False)
    return re.sub(r"\[\n[^\]]*\]", lambda items: json.dumps(json.loads(items[0])), text) + "\n"


if __name__ == "__main__":
    text = as_text(describe())
    with Path(__file__).with_name(f"{costfit.__version__}.json").open("x", encoding="utf-8") as file:
        file.write(text)
