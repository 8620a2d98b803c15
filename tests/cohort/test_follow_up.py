import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter

import dynpred_core as dp
from dynpred_core.cohort.follow_up import FollowUp


def spells(seed, n=60):
    random = np.random.default_rng(seed)
    entry = random.integers(0, 4, n) * 1.0
    exit = entry + random.integers(1, 6, n)
    return FollowUp(entry, exit, random.integers(0, 3, n), random.integers(1, 4, n) * 1.0)


@given(st.integers(0, 999))
def test_the_life_table_is_lifelines_under_late_entry_ties_and_weights(seed):
    follow_up, times = spells(seed), np.arange(9.0)
    peer = KaplanMeierFitter().fit(
        follow_up.exit, follow_up.had_event, entry=follow_up.entry, weights=follow_up.weight
    )
    assert follow_up.life_table().survival(times) == pytest.approx(peer.predict(times).to_numpy())


def test_a_patient_is_at_risk_from_the_day_of_entry():
    patients = pd.DataFrame({"id": [1, 2, 3], "time": 5, "status": 1, "entry": [0, 2, 3]})
    cohort = dp.Cohort.from_tables(patients.assign(sampling_weight=2, age=50))
    assert cohort.covariates == ("age",)
    assert cohort.follow_up.at_risk(2).tolist() == [True, True, False]


def test_thin_stretches_are_those_before_and_between_the_waves_of_entry():
    entry = np.repeat([0.0, 2, 7], [3, 30, 30])
    follow_up = FollowUp(entry, entry + 3, np.ones(63, dtype=int), np.ones(63))
    assert follow_up.thin_stretches().tolist() == [[0, 2], [5, 7]]
    assert not len(follow_up.take(entry == 0).thin_stretches())


def test_a_cohort_can_end_at_the_first_event_of_a_type():
    patients = pd.DataFrame({"id": [*"abcd"], "time": 5, "status": [1, 1, 0, 1]})
    events = pd.DataFrame(
        {"id": [*"aaacd"], "time": [1, 2, 3, 5, -1], "type": ["fall", *["relapse"] * 4]}
    )
    visits = pd.DataFrame({"id": "a", "time": [0, 4], "m": 1})
    ended = dp.Cohort.from_tables(patients, visits, events).ending_at(["relapse"])
    assert ended.patients.to_numpy().tolist() == [["a", 2, 2], ["b", 5, 1], ["c", 5, 2]]
    assert (ended.description.causes[2], ended.event_types) == ("relapse", ("fall",))
    assert (len(ended.visits), len(ended.events), len(ended.repairs[-1].rows)) == (1, 1, 1)
