"""Forecast scores against the last value, and the choice of a marker model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import dynpred_core as dp
from dynpred_core.evaluation.coverage import LEVELS, quantile_loss
from dynpred_core.evaluation.forecasts import best_forecaster, forecast_rows


def test_the_score_is_least_for_the_true_distribution():
    values = np.random.default_rng(0).normal(size=20_000)

    def score(mean, sd):
        return quantile_loss(values, mean + sd * ndtri(LEVELS)).mean()

    assert score(0, 1) < min(score(0.2, 1), score(0, 0.8), score(0, 1.25))
    assert score(0, 0) == pytest.approx(np.abs(values).mean())


def test_knowing_the_mean_of_pure_noise_saves_what_theory_says():
    """The last value's error has √2 times the sd."""
    random = np.random.default_rng(1)
    before, value = random.normal(size=(2, 9000))
    scores = {"error": np.abs(value), "loss": quantile_loss(value, ndtri(LEVELS))}
    hits = pd.DataFrame(
        {"id": np.arange(9000), "ahead": random.random(9000), 0.95: abs(value) < 1.96}
    )
    hits = hits.assign(marker="m", ordinal=False, weight=1.0, change=value - before, **scores)
    rows = pd.DataFrame(forecast_rows(hits))
    assert rows["end"].to_numpy() == pytest.approx([1 / 3, 2 / 3, 1], abs=0.02)
    assert (rows["error"] / rows["last_error"]).to_numpy() == pytest.approx(0.5**0.5, abs=0.03)
    assert (np.abs(rows["estimate"] - (1 - 0.5**0.5)) < 3 * rows["se"]).all()
    assert rows["se"].between(0.003, 0.02).all()
    assert rows["covered"].to_numpy() == pytest.approx(0.95, abs=0.015)


def test_the_better_forecaster_is_chosen_and_one_that_fails_has_lost(pbc):
    columns = {"markers": ["bili"], "covariates": []}
    specs = {
        "unfit": dp.Spec("joint", markers=["no such marker"]),
        "unlogged": dp.Spec("backward", transform="none", serial="off", **columns),
        "default": dp.Spec("backward", **columns),
    }
    assert best_forecaster(specs, pbc, 3) == "default"
