import numpy as np
import pytest
from brackets import GLOBAL, assert_both_methods, assert_right
from hypothesis import reject
from hypothesis import strategies as st

from lbtool import catalog
from properties import curved, on_drawn_models
from properties.draws import arrays, grid
from properties.standard import FAMILIES, GENERATORS


@pytest.mark.parametrize("hard", [False, True], ids=["plain", "hard"])
@pytest.mark.parametrize("generator", GENERATORS)
@on_drawn_models(12)
def test_both_methods_give_the_independent_value(generator, hard, draw):
    try:
        build, theta, true = draw(generator(hard))
    except ArithmeticError:
        reject()
    assert_both_methods(build(), theta, true, error=1e-5)


def test_a_gap_that_the_model_rounds_differently_keeps_its_certificate():
    """Half the lead of 1e-5, over a divergence of twice its square."""
    assert_both_methods(catalog.dueling(2), [[0.5, 0.50001], [0.49999, 0.5]], 25_000)


@pytest.mark.parametrize("generator", curved.GENERATORS)
@on_drawn_models(3)
def test_nonlinear_models_give_the_independent_value(generator, draw):
    """The error allowed is that of the grids, which fall short of C."""
    build, theta, true = draw(generator())
    assert_right(build().lower_bound(theta, time_limit=60), true, GLOBAL, error=5e-4)


@pytest.mark.parametrize("family", FAMILIES)
@on_drawn_models(8)
def test_linear_bandits_with_dense_features_are_proved(family, draw):
    dimension = draw(st.integers(2, 6))
    phi = draw(arrays(grid(0.05, 0.95, 100), dimension))
    rows = arrays(st.integers(1, 99).map(lambda k: k**2), dimension)
    weights = np.array(draw(st.lists(rows, min_size=8, max_size=24)))
    features = weights / weights.sum(axis=1, keepdims=True)
    structure, theta = catalog.linear(features, family), features @ phi
    assert_both_methods(structure, theta, structure.lower_bound(theta, time_limit=60).value)
