import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from dynpred_core.numerics import trees
from dynpred_core.numerics.trees import Rates, Trees


def rates(seed, count=1500):
    random = np.random.default_rng(seed)
    x, expected = random.normal(size=(count, 3)), random.uniform(0.2, 1, count)
    return Rates(x, random.poisson(expected * np.exp(x[:, 0] * (x[:, 1] > 0))) * 1.0, expected)


@pytest.mark.parametrize("count", [25, 1500])  # the first gives trees with fewer leaves
def test_with_sharp_splits_the_arrays_predict_as_scikit_learn_does(monkeypatch, count):
    learners, fit = [], HistGradientBoostingRegressor.fit
    monkeypatch.setattr(trees, "RAMP", 1e-9)
    monkeypatch.setattr(
        HistGradientBoostingRegressor,
        "fit",
        lambda self, *given, **named: learners.append(fit(self, *given, **named)),
    )
    grown, x = Trees.grow(rates(0, count), rates(1), 1.0, 0), rates(2).x
    assert grown.log_ratio(x) == pytest.approx(np.log(learners[0].predict(x)))


def test_they_find_an_interaction_and_never_jump():
    grown, path = Trees.grow(rates(0), rates(1), 1.0, 0), np.linspace(-1.5, 1.5, 301)
    on, off = (grown.log_ratio(np.c_[path, path * 0 + side, path * 0]) for side in (1, -1))
    assert np.abs(on - path).mean() < 0.25
    assert np.abs(off).mean() < 0.2
    assert np.abs(np.diff(on)).max() < 0.03
