"""θ is in the compiled Θ exactly when Pyomo's own evaluation finds latent values for it."""

from properties import example, on_drawn_models
from properties.soundness import GENERATORS, assert_verdict


@on_drawn_models(100)
def test_linear_models(draw):
    assert_verdict("linear_membership", ["right", "open"], draw)


@on_drawn_models(7)
def test_curved_models(draw):
    assert_verdict("curved_membership", ["right", "open"], draw)


def test_few_models_are_refused():
    trials = (example(GENERATORS["linear_membership"], seed) for seed in range(20))
    assert [trial.judge().verdict for trial in trials].count("right") >= 17
