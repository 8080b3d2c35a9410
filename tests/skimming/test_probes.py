import numpy as np
import pytest

from spanread.models.probes import Probe
from spanread.skimming import fitting as probes
from spanread.skimming.probes import OUTPUTS, WIDTH


def example(rng, tokens):
    clauses = np.sort(rng.integers(0, 6, tokens))
    probabilities = rng.dirichlet(np.ones(len(set(clauses))))
    states = {1: rng.integers(-50, 50, (tokens + 2, 8)).astype(np.int8)}
    features = rng.normal(size=(tokens, 5))
    clauses = np.column_stack([clauses, clauses // 2])
    return probes.ProbeExample(
        clauses, features, states, {1: features}, probabilities, rng.random()
    )


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    batch = [example(rng, tokens) for tokens in (1, 9, 20)]
    shapes = [(8, WIDTH), (8, WIDTH), WIDTH, (WIDTH, OUTPUTS), (5, WIDTH)]
    weights = [rng.normal(0, 0.3, shape) for shape in shapes]
    loss, gradients = probes.gradients(Probe(*weights), batch, 1)
    for at, gradient in enumerate(gradients):
        nudge = 1e-7 * rng.normal(size=gradient.shape)
        moved = [weight + nudge if n == at else weight for n, weight in enumerate(weights)]
        change = probes.gradients(Probe(*moved), batch, 1)[0] - loss
        assert change == pytest.approx((gradient * nudge).sum(), rel=1e-3)
