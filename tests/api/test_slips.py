"""Slips that a newcomer makes get a message with the way out."""

import numpy as np
import pytest

import costfit


@pytest.mark.parametrize("y", [[0, 1, 0], np.array([0, 1, 0])])
def test_values_in_place_of_the_name_of_the_target(y):
    with pytest.raises(costfit.CostfitError, match="name of a column, and not its values"):
        costfit.fit({"x": [1, 2, 3]}, y)
