"""settings.toml repeats a fit, and a wrong one gets one message."""

import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import costfit
from costfit.cli.app import app
from costfit.options.calls import AuditOptions, FitOptions


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, *arguments, **keywords):
    Path("s.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return FitOptions.of("t.csv", *arguments, settings="s.toml", **keywords)


def command(words):
    return CliRunner().invoke(app, words.split())


def test_the_command_repeats_a_fit_from_another_folder(monkeypatch):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    pl.DataFrame({"âge": x, "y": (x > noise).astype(int)}).write_csv("t.csv")
    Path("words.csv").write_text("column,value,label\nâge,,Years\n", "utf-8")
    flags = "--target y --miss-cost 4 --labels words.csv --bands âge=0 --validation none --seed 0"
    assert command(f"fit t.csv {flags} --out out").exit_code == 0
    assert tomllib.loads(Path("out/settings.toml").read_text("utf-8")) == {
        "target": "y",
        "miss_cost": 4,
        "labels": str(Path("words.csv").absolute()),
        "bands": ["âge=0"],
        "validation": "none",
        "seed": 0,
    }
    assert "is an input" in str(command("fit t.csv --settings out/settings.toml --out out").exception)

    Path("later").mkdir()
    monkeypatch.chdir("later")
    assert command("fit ../t.csv --settings ../out/settings.toml").exit_code == 0
    for name in ("model.json", "settings.toml"):
        assert Path("costfit-out", name).read_bytes() == Path("../out", name).read_bytes()
    result = costfit.fit("../t.csv", settings="../out/settings.toml", miss_cost=1)
    assert result.summary["threshold"] == 0.5
    with pytest.raises(costfit.CostfitError, match="is an input"):
        result.save("../out")


@pytest.mark.parametrize(
    ("keyword", "given", "wanted"),
    [
        ("drop", iter(["a", 3]), ("a", "3")),
        ("drop", np.array(["名", 'a"b']), ("名", 'a"b')),
        ("bands", {"a": [1, 2.5], "b": None}, ("a=1,2.5", "b")),
        ("interact", [("a:1", "b")], (["a:1", "b"],)),
        ("cost_matrix", {1: {1: 0, "x": np.float64(2)}}, {"1": {"1": 0, "x": 2}}),
        ("folds", np.int64(3), 3),
        ("positive", "01", "01"),
        ("competing", [2, "died"], [2, "died"]),
        ("capacity", "16%", "16%"),
        ("miss_cost", "price", "price"),
        ("separator", "tab", "\t"),
        ("penalty", "1se", "1se"),
    ],
)
def test_a_value_comes_back(keyword, given, wanted):
    assert getattr(read(FitOptions.of("t.csv", "y", **{keyword: given}).to_toml()), keyword) == wanted


@pytest.mark.parametrize(
    ("keyword", "value"), [("labels", pl.DataFrame()), ("test", {"name": ["Ann"]}), ("loss", object())]
)
def test_a_python_object_must_be_given_again(keyword, value):
    text = FitOptions.of("t.csv", "y", **{keyword: value}).to_toml()
    assert "Ann" not in text
    with pytest.raises(costfit.CostfitError, match=f"{keyword} was a Python object"):
        read(text)
    assert getattr(read(text, **{keyword: value}), keyword) is value


def test_a_keyword_overrides_the_file_even_at_its_default():
    options = read("\ufefftarget = 'a'\r\nfolds = 3\r\nseed = 5\r\ndrop = ['x']", "b", folds=10, drop=())
    assert (options.target, options.folds, options.seed, options.drop) == ("b", 10, 5, ())


def test_a_relative_path_starts_at_the_file():
    Path("a").mkdir()
    Path("a/s.toml").write_text("labels = 'words.csv'\nscore = 'old'")
    assert AuditOptions.of("t.csv", "y", settings="a/s.toml").labels == Path("a/words.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mis_cost = 4", "In s.toml, 'mis_cost' .* Did you mean 'miss_cost'"),
        ("model = 'tree'", "In s.toml, .* Did you mean 'trees'"),
        ("folds = true", "folds is True. Give a whole number"),
        ("classes = 'no'", "Give true or false"),
        ("labels = 3", "Give text in quotes"),
        ("out = 'out'", "out belongs to one run"),
        ("seed = 1\ntarget = y", "not valid TOML.*line 2"),
        ("seed = 1".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_wrong_file_is_refused(text, message):
    with pytest.raises(costfit.CostfitError, match=message):
        read(text, "y")


def test_a_target_is_still_required():
    result = command("fit t.csv")
    assert result.exit_code == 2
    assert "Missing option '--target'" in result.output


@pytest.mark.parametrize("name", ["fit", "audit"])
def test_help_is_short_and_names_the_whole(name):
    brief, whole = (command(f"{name} {flag}").output for flag in ("--help", "--help-all"))
    assert "--help-all" in brief
    assert brief.count("\n  --") <= 25 < whole.count("\n  --")
    assert "--date-order" in whole
