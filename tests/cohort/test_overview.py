import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import dynpred_core as dp
from dynpred_core.cohort.overview import marker_table


def test_a_markers_median_counts_each_patient_by_their_sampling_weight():
    patients = pd.DataFrame({"id": range(5), "time": 1.0, "status": 0})
    visits = pd.DataFrame({"id": range(5), "time": 0.0, "crp": np.arange(5.0)})
    cohort = dp.Cohort.from_tables(patients.assign(sampling_weight=[1, 1, 1, 1, 9]), visits)
    assert marker_table(cohort, "crp")["value"].tolist() == [4]


def test_a_category_is_given_as_shares_of_visits(pbc):
    table = marker_table(pbc, "ascites").set_index(["outcome", "value"])["share"]
    died = pbc.visits.loc[pbc.status[pbc.visit_owner] == 1, "ascites"].dropna()
    assert_allclose(table["Death", "yes"], (died == "yes").mean())
