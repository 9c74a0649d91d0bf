"""Flags, signatures, docstrings and the reference pages all follow from one declaration."""

import inspect
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner
from sklearn.base import clone

import costfit
from costfit.cli.flags import Command
from costfit.model.fitted import Model
from costfit.options.calls import FitOptions
from costfit.options.declaring import Checked, Heading, group, option, takes
from costfit.support.checks import between

PUBLIC = [
    *(getattr(costfit, name) for name in ("fit", "audit", "check", "update", "cost_scorer")),
    *(costfit.CostClassifier, costfit.CostRegressor, Model.predict, Model.with_costs, Model.explain),
]


@group
class Banded(Checked):
    bands: int = option(Heading.OUTPUT, "N", "Risk bands.", default=3, check=between(int, 2, 9))


def test_one_declaration_gives_a_keyword_its_check_and_its_documentation():
    @takes(Banded)
    def bands(options):
        """Count them.

        Returns
        -------
        int
        """
        return options.bands

    assert (bands(), bands(bands=5)) == (3, 5)
    assert str(inspect.signature(bands)) == "(*, bands: int = 3)"
    assert "Parameters\n----------\nbands : int, default=3\n    Risk bands.\n\nReturns" in bands.__doc__
    with pytest.raises(costfit.CostfitError, match="--bands is 1"):
        bands(bands=1)


def test_one_declaration_gives_a_flag():
    def bands(flags: Banded):
        click.echo(flags.bands + 1)

    app = Command(bands)
    assert CliRunner().invoke(app, ["--bands", "5"]).output == "6\n"
    assert "What comes out?\n  --bands N  Risk bands." in CliRunner().invoke(app, ["--help"]).output


@pytest.mark.parametrize("function", PUBLIC, ids=lambda each: each.__name__)
def test_every_parameter_is_documented(function):
    names = inspect.signature(function).parameters.keys() - {"self"}
    assert names
    assert [name for name in names if f"\n{name} : " not in function.__doc__] == []


def test_a_misspelt_keyword_is_named_with_the_nearest_one():
    with pytest.raises(TypeError, match=r"fit\(\) .* 'mis_cost'. Did you mean 'miss_cost'"):
        costfit.fit("absent.csv", "y", mis_cost=4)


def test_checking_twice_changes_nothing():
    once = FitOptions("t.csv", "y", drop="a", separator="tab", decimal="comma", penalty="0.5", cost_unit=" $")
    assert (once.drop, once.separator, once.decimal, once.penalty) == (("a",), "\t", ",", 0.5)
    assert vars(FitOptions.among(once)) == vars(once)


def test_an_estimator_stores_its_parameters_as_they_were_given():
    estimator = clone(costfit.CostClassifier(4, 2, increasing="x", folds=-1))
    assert repr(estimator) == "CostClassifier(false_alarm_cost=2, folds=-1, increasing='x', miss_cost=4)"
    assert len({estimator, clone(estimator)}) == 2


def test_the_command_loads_no_numerical_library():
    code = "import sys, costfit.cli; print({'numpy', 'polars', 'scipy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
