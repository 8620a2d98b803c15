import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from numpy.testing import assert_allclose

import dynpred_core as dp
from dynpred_core.cohort.overview import marker_table, mean_count_table, survival_table


def everyone(cohort):
    return {"All": np.ones(len(cohort), dtype=bool)}


def test_the_curve_and_its_interval_match_lifelines(pbc):
    table = survival_table(pbc, everyone(pbc))
    theirs = KaplanMeierFitter().fit(pbc.time, pbc.status > 0)
    assert_allclose(table["event_free"], theirs.survival_function_.iloc[:, 0])
    assert_allclose(table[["lower", "upper"]], theirs.confidence_interval_)
    assert_allclose(table["at_risk"], theirs.event_table["at_risk"])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=12))
def test_shares_sum_to_one_and_the_interval_holds_the_curve(rows):
    patients = pd.DataFrame([(9, 1), *rows], columns=["time", "status"])
    cohort = dp.Cohort.from_tables(patients.reset_index(names="id"))
    table = survival_table(cohort, everyone(cohort))
    assert_allclose(table.filter(regex="^risk_|event_free").sum(axis=1), 1)
    assert table["event_free"].between(table["lower"], table["upper"]).all()


def test_the_mean_count_allows_for_death_and_censoring():
    patients = pd.DataFrame({"id": [1, 2, 3, 4], "time": [2.0, 3, 5, 5], "status": [1, 0, 0, 0]})
    events = pd.DataFrame({"id": [1, 2, 3], "time": [1.0, 2, 4]})
    table = mean_count_table(dp.Cohort.from_tables(patients, events=events))
    # At time 4, three quarters are alive and two are followed.
    assert_allclose(table["mean_count"], [0, 1 / 4, 2 / 4, 2 / 4 + 3 / 8, 2 / 4 + 3 / 8])


def test_a_category_is_given_as_shares_of_visits(pbc):
    table = marker_table(pbc, "ascites").set_index(["outcome", "value"])["share"]
    died = pbc.visits.loc[pbc.status[pbc.visit_owner] == 1, "ascites"].dropna()
    assert_allclose(table["Death", "yes"], (died == "yes").mean())
