import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynpred_core.numerics.censoring import LifeTable

follow_up = st.lists(
    st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(0, 3)), min_size=1, max_size=30
).map(lambda rows: np.array(rows).T)


def test_curves_and_weights_derived_on_paper():
    # At time 2 a death ties with a censoring; the death comes first.
    sets = LifeTable.of(np.array([1.0, 2, 2, 3, 4]), np.array([2, 1, 0, 1, 0]))
    times = np.array([0.5, 1, 2, 3, 9])
    assert sets.survival(times) == pytest.approx([1, 0.8, 0.6, 0.3, 0.3])
    assert sets.incidence(times, 1) == pytest.approx([0, 0, 0.2, 0.5, 0.5])
    assert sets.censoring_weights(3) == pytest.approx([1, 1, 0, 1.5, 1.5])
    assert sets.censoring_weights(1.5) == pytest.approx([1, 1, 1, 1, 1])


@given(follow_up, st.integers(0, 6))
def test_weighted_cases_give_the_aalen_johansen_risk(rows, horizon):
    time, status, _ = rows
    sets = LifeTable.of(time * 1.0, status)
    case = (time <= horizon) & (status == 1)
    assert (sets.censoring_weights(horizon) * case).mean() == pytest.approx(
        sets.incidence(horizon, 1)
    )
    assert sets.incidence(horizon, 1) + sets.incidence(horizon, 2) == pytest.approx(
        sets.incidence(horizon)
    )


@given(follow_up, st.integers(0, 6))
def test_a_weight_is_a_repeat(rows, horizon):
    time, status, count = rows
    weighted = LifeTable.of(time * 1.0, status, count * 1.0)
    repeated = LifeTable.of(time.repeat(count) * 1.0, status.repeat(count))
    assert weighted.incidence(horizon, 1) == pytest.approx(repeated.incidence(horizon, 1))
    assert weighted.censoring_weights(horizon).repeat(count) == pytest.approx(
        repeated.censoring_weights(horizon)
    )
