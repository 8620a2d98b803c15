from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynpred_core.review.shapley import MOST_EXACT, shares

effects = st.lists(st.floats(-2, 2).map(lambda x: round(x, 1)), max_size=14).map(np.array)


def risk_game(effects):
    return lambda sets: 1 - np.exp(-0.2 * np.exp(sets @ effects))


@pytest.mark.parametrize("count", range(1, MOST_EXACT + 1))
def test_a_share_is_the_mean_gain_over_every_order(count):
    values = np.random.default_rng(count).random(2**count)
    gains = np.zeros(count)
    orders = list(permutations(range(count)))
    for order in orders:
        gains[list(order)] += np.diff(values[np.cumsum([0, *(2**at for at in order)])])
    start, end, found = shares(lambda sets: values[sets @ 2 ** np.arange(count)], count)
    assert (start, end) == (values[0], values[-1])
    np.testing.assert_allclose(found, gains / len(orders), atol=1e-12)


@given(effects)
def test_shares_sum_to_the_whole_in_any_order(effects):
    start, end, found = shares(risk_game(effects), len(effects))
    assert start + found.sum() == pytest.approx(end, abs=1e-12)
    reversed_ = shares(risk_game(effects[::-1]), len(effects))[2]
    np.testing.assert_allclose(reversed_[::-1], found, atol=1e-9)
    np.testing.assert_allclose(found[effects == 0], 0, atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_many_changes_come_close_to_their_exact_shares(seed, monkeypatch):
    game = risk_game(np.random.default_rng(seed).laplace(0.1, 0.3, 12))
    grouped = shares(game, 12)[2]
    monkeypatch.setattr("dynpred_core.review.shapley.MOST_EXACT", 12)
    exact = shares(game, 12)[2]
    np.testing.assert_allclose(grouped, exact, atol=0.02 * np.abs(exact).sum())
