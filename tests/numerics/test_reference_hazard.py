import numpy as np
import pytest

from dynpred_core.numerics.censoring import LifeTable
from dynpred_core.numerics.reference_hazard import ReferenceHazard


def spells(causes):
    random = np.random.default_rng(0)
    time, entry = random.weibull(0.4, 3000), random.random(3000) * 0.5 * (random.random(3000) < 0.5)
    cause = (time < 2) * (1 + (causes == 2) * (random.random(3000) < 0.2 + 0.3 * time))
    kept = entry < np.minimum(time, 2)
    return entry[kept], np.minimum(time, 2)[kept], cause[kept], random.uniform(0.5, 2, kept.sum())


def test_with_no_effects_it_gives_the_cohorts_observed_risks():
    entry, exit, cause, weight = spells(2)
    times, table = np.array([0.01, 0.1, 0.5, 1.9]), LifeTable.of(exit, cause, weight, entry)
    reference = ReferenceHazard.learn(entry, exit, cause, weight)
    risks = reference.incidence(np.array([[0.0, 2]]), np.zeros((2, 1, 1, 1)), times[None])[0, 0]
    for k in (1, 2):
        assert risks[:, k - 1] == pytest.approx(table.incidence(times, k), abs=0.01)


@pytest.mark.parametrize("causes", [1, 2])
def test_the_risks_equal_a_sum_over_tiny_steps(causes):
    reference, edges = ReferenceHazard.learn(*spells(causes)), np.array([0.1, 0.2, 0.7, 2.1])
    log_ratio = np.random.default_rng(1).normal(size=(causes, 3))
    grid = np.linspace(0.1, 1.6, 150_001)
    steps = (
        reference.between(grid) * np.exp(log_ratio)[:, np.searchsorted(edges, grid[1:] - 1e-9) - 1]
    )
    summed = np.cumsum(steps * np.exp(-np.cumsum(steps.sum(0))), axis=1)
    found = reference.incidence(edges[None], log_ratio[:, None, None], np.array([[0.1, 0.2, 1.6]]))
    assert (found[0, 0, 0] == 0).all()
    assert pytest.approx(summed[:, [9_999, -1]], abs=1e-4) == found[0, 0, 1:].T
