import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import chi2

import dynpred_core as dp
from dynpred_core.cohort.survival import log_rank, mean_count_table, survival_table


def everyone(cohort):
    return {"All": np.ones(len(cohort), dtype=bool)}


def arms(cohort):
    return {str(arm): (cohort.patients["arm"] == arm).to_numpy() for arm in (0, 1)}


def simulated(n, seed, late=False, sampled=False):
    """Two causes of hazards 0.2 and 0.1, in two arms that do not differ."""
    random = np.random.default_rng(seed)
    death, entry = random.exponential(1 / 0.3, n), late * random.uniform(-0.5, 3, n).clip(0)
    time = np.minimum(death, entry + random.uniform(0.5, 4, n))
    status = (death == time) * random.choice([1, 2], n, p=[2 / 3, 1 / 3])
    weight = np.where(sampled & (status == 0), 5.5, 1.0)
    table = pd.DataFrame({"time": time, "status": status, "entry": entry})
    table = table.assign(sampling_weight=weight, arm=random.integers(0, 2, n))
    kept = (death > entry) & (random.random(n) < 1 / weight)
    return dp.Cohort.from_tables(table[kept].reset_index(names="id"))


def at(table, time):
    return table[table["time"] <= time].iloc[-1]


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(0, 2), st.floats(0.5, 9)),
        min_size=1,
        max_size=12,
    ),
    st.booleans(),
    st.booleans(),
)
def test_lifelines_and_our_risks_sum_to_one_and_the_interval_holds_the_curve(rows, late, sampled):
    entry, span, status, weight = np.array([(0, 9, 1, 1), *rows]).T
    entry = entry * late * (span > 0)
    patients = pd.DataFrame({"entry": entry, "time": entry + span, "status": status.astype(int)})
    patients = patients.assign(sampling_weight=weight if sampled else 1, arm=patients.index % 2)
    cohort = dp.Cohort.from_tables(patients.reset_index(names="id"))
    table = survival_table(cohort, arms(cohort))
    assert_allclose(table.filter(regex="^risk_|event_free").sum(axis=1), 1, atol=1e-7)
    assert table["event_free"].between(table["lower"] - 1e-7, table["upper"] + 1e-7).all()
    assert not log_rank(cohort, arms(cohort)) > 1


def test_late_entry_and_sampling_leave_the_true_risks():
    table = survival_table(cohort := simulated(20_000, 0, True, True), everyone(cohort))
    found, ended = at(table, 3), 1 - np.exp(-0.9)
    truth = [1 - ended, ended * 2 / 3, ended / 3]
    assert_allclose(found[["event_free", "risk_1", "risk_2"]].astype(float), truth, atol=0.02)
    entered = cohort.patients.query("entry <= @found.time <= time")
    assert found["at_risk"] == len(entered)


def test_equal_weights_give_greenwoods_interval_for_the_patients_really_observed(pbc):
    weighted = dp.Cohort.from_tables(pbc.patients.assign(sampling_weight=7.3))
    plain, heavy = (survival_table(each, everyone(pbc)) for each in (pbc, weighted))
    pd.testing.assert_frame_equal(plain, heavy)


def test_a_sampled_cohorts_interval_and_test_keep_their_levels():
    held, rejected = [], []
    for seed in range(100):
        cohort = simulated(600, seed, True, True)
        table = survival_table(cohort, everyone(cohort))
        found, truth = at(table, 2), np.exp(-0.3 * (2 - table["time"][0]))
        held.append(found["lower"] <= truth <= found["upper"])
        rejected.append(log_rank(cohort, arms(cohort)) < 0.05)
    assert sum(held) >= 89 and sum(rejected) <= 11


def test_the_log_rank_test_with_late_entry_is_that_of_the_risk_sets():
    cohort = simulated(150, 1, late=True)
    table, score, variance = cohort.patients, 0, 0
    for time, arm in table.loc[table["status"] > 0, ["time", "arm"]].to_numpy():
        share = table.loc[(table["entry"] < time) & (time <= table["time"]), "arm"].mean()
        score, variance = score + arm - share, variance + share * (1 - share)
    expected = chi2.sf(score**2 / variance, 1)
    assert log_rank(cohort, arms(cohort)) == pytest.approx(expected)
    weighted = dp.Cohort.from_tables(table.assign(sampling_weight=4))
    assert log_rank(weighted, arms(cohort)) == pytest.approx(expected, abs=0.03)


def test_a_curve_starts_when_enough_have_entered_and_ends_when_nobody_is_followed():
    rows = [(60, 61, 1), *[(70, 75, k % 2) for k in range(20)], (80, 85, 1)]
    patients = pd.DataFrame(rows, columns=["entry", "time", "status"]).reset_index(names="id")
    cohort = dp.Cohort.from_tables(patients)
    table = survival_table(cohort, everyone(cohort))
    assert_allclose(table[["time", "event_free"]], [[70, 1], [75, 0.5]])


def test_the_mean_count_allows_for_death_and_censoring():
    patients = pd.DataFrame({"id": [1, 2, 3, 4], "time": [2.0, 3, 5, 5], "status": [1, 0, 0, 0]})
    events = pd.DataFrame({"id": [1, 2, 3], "time": [1.0, 2, 4]})
    table = mean_count_table(dp.Cohort.from_tables(patients, events=events))
    # At time 4, three quarters are alive and two are followed.
    assert_allclose(table["mean_count"], [0, 1 / 4, 2 / 4, 2 / 4 + 3 / 8, 2 / 4 + 3 / 8])


def test_the_mean_count_is_by_type_and_weight_and_leaves_out_what_came_before_entry():
    patients = pd.DataFrame({"id": [1, 2], "entry": [0, 2.0], "time": 5.0, "status": 0})
    events = pd.DataFrame({"id": [1, 1, 2, 2], "time": [-1.0, 1, 1, 3], "type": [*"aaab"]})
    cohort = dp.Cohort.from_tables(patients.assign(sampling_weight=[1, 3]), events=events)
    assert mean_count_table(cohort).groupby("type")["mean_count"].last().tolist() == [1, 3 / 4]
