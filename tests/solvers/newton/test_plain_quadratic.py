import numpy as np
import pytest

from costfit.solvers.newton.plain_quadratic import PlainQuadratics
from costfit.solvers.penalties import Penalty


@pytest.mark.parametrize("size", [5, 150])
@pytest.mark.parametrize("l1", [0, 0.1])
def test_the_minimum_meets_the_optimality_conditions(size, l1):
    rng = np.random.default_rng(0)
    roots, (start, gradient) = rng.normal(size=(2, size, 3 * size)), rng.normal(size=(2, 2, size))
    matrices = roots @ roots.mT / (3 * size)
    penalty = Penalty(np.full((2, size), float(l1)), np.full((2, size), 0.2))
    coefs = PlainQuadratics(matrices).minimise(start, gradient, penalty)
    slope = gradient + np.matvec(matrices, coefs - start) + 0.2 * coefs
    assert slope[coefs != 0] == pytest.approx(-l1 * np.sign(coefs[coefs != 0]), abs=1e-10)
    assert np.all(np.abs(slope[coefs == 0]) <= l1)
