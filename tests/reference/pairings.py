"""Which flags each kind of target takes, by asking the tasks."""

import re
from contextlib import suppress

from reference.markdown import code, table, text

from costfit.options.calls import Settings
from costfit.options.declaring import options_of
from costfit.support.checks import flag
from costfit.tasks.catalogue import task_for
from costfit.tasks.pairings import CLUSTER_REFUSES, conflicts

KINDS = {
    "outcome": "--miss-cost 4",
    "quantity": "--loss squared",
    "quantile": "--under-cost 3",
    "amount": "--loss poisson",
    "classes": "--classes",
    "time to an event": "--duration d --horizon 5",
}
ROWS = [
    *(f"--model {name}" for name in options_of(Settings)["model"].choices if name != "linear"),
    "--increasing x",
    "--decreasing x --model splines",
    *(f"--increasing x --model {name}" for name in ("trees", "blend", "network", "points")),
    "--increasing x --solver gd",
    "--bands a",
    "--bands a --model splines",
    "--interact a:b",
    *(f"--interact a:b --model {name}" for name in ("splines", "trees", "network", "points")),
    *("--weight w", "--sampling-weight w", "--group g", "--time t", "--test other.csv", "--subgroup s"),
    *("--baseline b", "--capacity 0.2", "--prevalence 0.2", "--over-cost 2", "--interval 0.9"),
    *("--exclude c=1", "--acted a", "--trial a"),
    *("--exposure e", "--calibration isotonic", "--solver gd", "--cluster local"),
]


def keywords_of(flags):
    keywords = {}
    for name, value in re.findall(r"--([\w-]+) ?([\w.:]*)", flags):
        with suppress(ValueError):
            value = float(value)
        keywords[name.replace("-", "_")] = value or True
    return keywords


def reason_against(kind, row):
    """Why the task that the flags of `kind` choose refuses those of `row`; None if it takes them."""
    keywords = keywords_of(f"{kind} {row}")
    on_cluster = bool(keywords.pop("cluster", None))
    task = task_for(Settings(**keywords_of(kind)), "classification")
    task.settings = Settings(**keywords)
    return next((refusal.reason for _, _, refusal in conflicts(task, on_cluster)), None)


def page():
    yield "# What combines with what"
    yield "A pairing marked *no* is refused by name before any work. Each column is a kind of target:"
    yield table(["target", "as chosen by"], [(name, code(flags)) for name, flags in KINDS.items()])
    rows, refused = [], {}
    for row in ROWS:
        reasons = [reason_against(kind, row) for kind in KINDS.values()]
        why = reasons[0] if all(reasons) else "; ".join(dict.fromkeys(filter(None, reasons)))
        rows.append([code(row), *("no" if reason else "yes" for reason in reasons)])
        if why:
            refused.setdefault(why, []).append(code(row))
    yield table(["flags", *KINDS], rows)
    yield "A column with a direction must be a number, and may not be in `--interact` too."
    yield "## Why not"
    yield "\n".join(f"- {', '.join(flags)}: {text(why)}." for why, flags in refused.items())
    yield "## What a cluster refuses"
    rows = []
    for refusal in CLUSTER_REFUSES:
        typed = [f"{flag(refusal.option)} {value}" for value in refusal.values] or [flag(refusal.option)]
        rows.append([", ".join(map(code, typed)), text(refusal.reason)])
    yield table(["flags", "why"], rows)
