"""Everything public has a NumPy-style docstring, whose examples run. The plots' run in test_plots.py."""

import doctest
import inspect
import sys

import pytest
from released.record import is_error, public_objects

from costfit.api.result import Result
from costfit.model.fitted import Model

METHODS = {
    Model: ("predict", "explain", "with_costs", "to_sql", "to_xlsx", "to_xlsx", "save"),
    Result: ("save",),
}
PUBLIC = public_objects() | {
    f"{owner.__name__}.{name}": getattr(owner, name) for owner, names in METHODS.items() for name in names
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_its_sections(name):
    value = PUBLIC[name]
    text = inspect.getdoc(value)
    assert "Examples\n--------" in text
    if not is_error(value) and (parameters := inspect.signature(value).parameters.keys() - {"self"}):
        section = text.partition("Parameters\n----------")[2]
        assert [each for each in parameters if each not in section] == []
    if inspect.isfunction(value) and inspect.signature(value).return_annotation is not None:
        assert "Returns\n-------" in text


@pytest.mark.parametrize(
    "module", sorted({value.__module__ for name, value in PUBLIC.items() if ".plots." not in name})
)
def test_the_examples_run(module):
    assert not doctest.testmod(sys.modules[module]).failed
