"""A few trials of each generator. `python -m benchmarks.soundness` runs as many as you like."""

import pytest

from properties import on_drawn_models
from properties.soundness import assert_verdict


@pytest.mark.parametrize("name", ["linear_units", "linear_typed"])
@on_drawn_models(50)
def test_units_never_matter_on_the_linear_route(name, draw):
    assert_verdict(name, ["right"], draw)


@pytest.mark.parametrize("name", ["convex_units", "convex_typed"])
@on_drawn_models(10)
def test_units_never_matter_on_the_convex_route(name, draw):
    assert_verdict(name, ["right"], draw)


@pytest.mark.parametrize("name", ["global_units", "global_typed"])
@on_drawn_models(6)
def test_no_unit_makes_the_global_route_wrong(name, draw):
    assert_verdict(name, ["right", "open"], draw)


@pytest.mark.parametrize("name", ["touching", "narrow_wins"])
@on_drawn_models(8)
def test_a_curve_that_touches_a_tie_is_told_from_one_that_passes_it(name, draw):
    assert_verdict(name, ["right", "open"], draw)


@on_drawn_models(12)
def test_a_huge_term_cuts_off_no_confusing_parameter(draw):
    assert_verdict("huge_terms", ["right", "open"], draw)


@on_drawn_models(100)
def test_honest_certificates_pass_at_near_ties(draw):
    assert_verdict("near_ties", ["right"], draw)
