import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter, CoxPHFitter

import dynpred_core as dp
from tests.models import cohorts


def test_estimates_errors_and_curves_match_lifelines():
    cohort = cohorts.cohort().censor([2])
    model = dp.fit("cox", cohort, markers=[])
    table = pd.get_dummies(cohort.patients.drop(columns="id"), drop_first=True)
    peer = CoxPHFitter().fit(table, "time", "status", fit_options={"r_precision": 1e-12})
    summary = model.summary()
    assert summary["term"].tolist() == ["age", "arm=b", "arm=c"]
    assert summary["estimate"].to_numpy() == pytest.approx(peer.params_, rel=1e-4)
    assert summary["se"].to_numpy() == pytest.approx(peer.standard_errors_, rel=1e-4)
    assert model.log_likelihood == pytest.approx(peer.log_likelihood_)
    start, end = np.sort(cohort.time[cohort.status == 1])[[10, 40]]
    curves = peer.predict_survival_function(table[cohort.time > start], times=[start, end])
    predicted = model.predict(cohort, start, [end])["survival"].to_numpy()
    assert predicted == pytest.approx(curves.loc[end] / curves.loc[start], rel=1e-4)


@pytest.mark.parametrize("n", [300, 3000])
def test_with_no_columns_the_cause_risks_are_aalen_johansens(n):
    cohort = cohorts.cohort(n)
    model = dp.fit("cox", cohort, covariates=[], markers=[])
    later = cohort.patients[cohort.time > 1]
    predicted = model.predict(cohort.subset(later["id"][:1]), 1, [2, 4])
    for cause in (1, 2):
        peer = AalenJohansenFitter(calculate_variance=False).fit(
            later["time"], later["status"], cause
        )
        expected = peer.predict([2, 4]).to_numpy()
        assert predicted[f"risk_{cause}"].to_numpy() == pytest.approx(expected, abs=0.5 / n)


def test_a_marker_first_measured_after_entry_is_not_used():
    patients, visits, _ = cohorts.tables()
    model = dp.fit("cox", cohorts.cohort(), markers=["enzyme"])
    late = dp.Cohort.from_tables(patients, visits[visits["time"] > 0])
    assert model.predict(late, 2, [4]).equals(
        model.predict(dp.Cohort.from_tables(patients), 2, [4])
    )
