"""Held-out scores of states and next events, against known truth and plain counting."""

import numpy as np
import pytest
from scipy.linalg import expm

import dynpred_core as dp
from tests.models.multistate.chains import STATES, cohort_of, generator, markov_tables

RATES = np.array([[0.5, 0.1], [0.9, 0.3]])  # falls repeat


def estimates(table, metric):
    return table[table["metric"] == metric]["estimate"].to_numpy()


@pytest.fixture(scope="module")
def model():
    return dp.fit("multistate", cohort_of(*markov_tables(600, RATES)))


def test_censoring_weights_recover_the_true_states_and_events(model):
    """Two thirds of those who would live through the window are censored in it."""
    test = cohort_of(*markov_tables(6000, RATES, seed=1))
    result, moves = dp.validate({"M": model}, test, [0], 6), generator(RATES)
    assert result.states["state"].unique().tolist() == [*STATES[:2], "death"]
    assert estimates(result.states, "observed") == pytest.approx(expm(6 * moves)[0], abs=0.02)
    events, living = result.next_events, moves[:2, :2]
    count = np.linalg.solve(living, expm(6 * living) - np.eye(2))[0] @ RATES[:, 0]
    assert estimates(events, "observed") == pytest.approx(0.5 / 0.6 * (1 - np.exp(-3.6)), abs=0.015)
    assert estimates(events, "observed_count") == pytest.approx(count, 0.03)
    assert estimates(events, "count_ratio") == pytest.approx(1, abs=0.1)
    for metric in ("auc", "brier", "ipa"):
        assert estimates(result.states, metric)[-1] == pytest.approx(
            estimates(result.metrics, metric)
        )


def test_without_censoring_the_scores_are_plain_means(model):
    test = cohort_of(*markov_tables(400, RATES, seed=2))
    result = dp.validate({"M": model}, test, [0.5], 1.5)
    found = model.expected_events(test, 0.5, [2]).set_index("id")
    counts = (
        test.events.query("0.5 < time <= 2")["id"].value_counts().reindex(found.index).fillna(0)
    )
    brier = ((found["chance"] - (counts > 0)) ** 2).mean()
    assert estimates(result.next_events, "brier") == pytest.approx(brier)
    assert estimates(result.next_events, "observed_count") == pytest.approx(counts.mean())


def test_a_cohort_with_no_outcome_is_scored_on_its_events():
    cohort = cohort_of(*markov_tables(150, np.full((2, 1), 0.8)))
    result = dp.validate({"J": dp.Spec("jfm")}, cohort, [1], 1, folds=2)
    assert result.states.empty
    assert estimates(result.next_events, "count_ratio") == pytest.approx(1, abs=0.2)
    assert "J, fall: observed / expected" in str(dp.verdict(result))
