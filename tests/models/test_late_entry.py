"""Late entry, age as the clock, and sampling weights, in every likelihood."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose

import dynpred_core as dp
from benchmarks.whole_record import case_cohort, entering_late, on_age
from tests.models import cohorts

KINDS = ["cox", "landmark", "copula", "joint", "backward", "jfm"]
FEW = {"markers": ["enzyme"], "covariates": ["age"]}


def risks(model, cohort, landmark=2.0):
    return model.predict(cohort, landmark, window=1.5)["risk"].to_numpy()


@pytest.fixture(scope="module")
def late():
    return entering_late(cohorts.cohort(220).censor([2]), seed=0, latest=2.5)


def test_cox_matches_lifelines(late):
    model = dp.fit("cox", late, markers=[])
    table = pd.get_dummies(late.patients.drop(columns="id"), drop_first=True)
    peer = CoxPHFitter().fit(
        table, "time", "status", entry_col="entry", fit_options={"r_precision": 1e-12}
    )
    assert_allclose(model.summary()["estimate"], peer.params_, rtol=1e-4)
    assert_allclose(model.summary()["se"], peer.standard_errors_, rtol=1e-4)
    # lifelines' own baseline ignores entry, so Breslow's is summed here from its coefficients.
    relative, deaths = peer.predict_partial_hazard(table).to_numpy(), late.time[late.status == 1]
    deaths = deaths[(deaths > 2) & (deaths <= 3.5), None]
    at_risk = (table["entry"].to_numpy() < deaths) & (deaths <= late.time)
    expected = -np.expm1(-relative * (1 / (at_risk @ relative)).sum())
    assert_allclose(risks(model, late), expected[late.follow_up.at_risk(2)], rtol=1e-4)


@pytest.mark.parametrize("kind", [*KINDS, "jhcm"])
def test_entry_times_of_zero_and_equal_weights_change_nothing(kind):
    patients, *records = cohorts.tables(80)
    plain = dp.Cohort.from_tables(patients, *records)
    stated = dp.Cohort.from_tables(patients.assign(entry=0, sampling_weight=7), *records)
    first, second = (dp.fit(kind, each, **FEW) for each in (plain, stated))
    assert_allclose(risks(first, plain), risks(second, stated), atol=1e-10)
    assert_allclose(first.summary()["se"], second.summary()["se"], rtol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_age_as_the_clock_is_the_same_cohort_later(kind, late):
    aged = on_age(late)
    first, second = (dp.fit(kind, each, **FEW) for each in (late, aged))
    assert_allclose(risks(first, late), risks(second, aged, 57), atol=0.02)
    with pytest.raises(dp.RangeError, match="under observation before age 55"):
        second.predict(aged, 50, window=1)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_the_mean_risk_is_true_where_most_enter_late(kind):
    simulated = dp.simulate_cohort("marker", 1500, seed=1)
    cohort = entering_late(simulated.cohort, seed=1, latest=3)
    found = dp.fit(kind, cohort).predict(cohort, 0.5, window=2).set_index("id")["risk"]
    assert found.mean() == pytest.approx(simulated.true_risk(0.5, 2)[found.index].mean(), abs=0.04)


def test_a_frailty_is_conditioned_on_survival_to_entry(late):
    """A gamma frailty, ψ = 1 and constant hazards give the truncated likelihood a closed form."""
    model = dp.fit("jfm", late, covariates=[], frailty="gamma", psi=1, baseline="constant")
    death, event, variance = model.summary()["estimate"]
    follow_up, counts = late.follow_up, late.event_records().counts
    shape, total = 1 / variance, counts + follow_up.had_event
    rising = np.array([np.log(shape + np.arange(count)).sum() for count in total])
    spent = np.exp(death) * follow_up.exit + np.exp(event) * follow_up.duration
    expected = death * follow_up.had_event + event * counts + rising
    expected += shape * np.log(shape + np.exp(death) * follow_up.entry) - (shape + total) * np.log(
        shape + spent
    )
    assert model.log_likelihood == pytest.approx(expected.sum(), abs=0.01)


def test_the_joint_likelihood_divides_by_the_chance_of_reaching_entry(late):
    model = dp.fit("joint", late, **FEW)
    sample, ones = model.training_sample(late), np.ones(len(late))
    from_zero = replace(late, patients=late.patients.drop(columns="entry"))
    unseen = dp.Cohort.from_tables(from_zero.patients)
    reached = [
        model.predict(unseen.subset([id]), 0, [entry])["survival"].item()
        for id, entry in zip(late.ids[:8], late.follow_up.entry, strict=False)
    ]
    truncated, whole = (
        model.likelihood(each)(model.parameters)[0][:8]
        for each in (sample, model.design.sample(from_zero, ones))
    )
    assert_allclose(whole - truncated, np.log(reached), atol=2e-3)


def test_the_copula_of_gaps_needs_the_events_before_entry(late):
    with pytest.raises(dp.DataError, match="earlier events are unknown"):
        dp.fit("jhcm", late)
    with pytest.raises(dp.DataError, match='earlier_events="complete"'):
        dp.fit("jhcm", entering_late(cohorts.cohort(), 0, 2, past=True))


def test_a_time_between_two_waves_of_entry_is_refused():
    patients, _, _ = cohorts.tables()
    shift = 10.0 * (patients["id"] % 2)
    cohort = dp.Cohort.from_tables(patients.assign(entry=shift, time=patients["time"] + shift))
    model = dp.fit("cox", cohort)
    assert len(model.predict(cohort, 11, window=2))
    with pytest.raises(dp.RangeError, match="Too few training patients"):
        model.predict(cohort, 1, window=10)


@pytest.fixture(scope="module")
def sampled():
    return case_cohort(cohorts.cohort(300).censor([2]), seed=0)


def test_weighted_cox_matches_lifelines_robust_fit(sampled):
    table = pd.get_dummies(sampled.patients.drop(columns="id"), drop_first=True)
    peer = CoxPHFitter().fit(
        table,
        "time",
        "status",
        weights_col="sampling_weight",
        robust=True,
        fit_options={"r_precision": 1e-12},
    )
    summary = dp.fit("cox", sampled, markers=[]).summary()
    assert_allclose(summary["estimate"], peer.params_, rtol=1e-4)
    assert_allclose(summary["se"], peer.standard_errors_, rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_errors_under_sampling_weights_are_those_of_resampling_the_patients_observed(kind, sampled):
    model = dp.fit(kind, sampled, **FEW).bootstrap(sampled, 80)
    (at,) = np.flatnonzero(model.summary(details=True)["term"] == "age")[:1]
    resampled = model.terms(model.replicates[:, : len(model.covariance)])[at].value.std()
    assert model.summary(details=True)["se"][at] == pytest.approx(resampled, rel=0.2)
    scaled = sampled.patients.assign(sampling_weight=sampled.follow_up.weight * 1000)
    again = dp.fit(kind, replace(sampled, patients=scaled), **FEW)
    assert_allclose(again.summary()["se"], model.summary()["se"], rtol=1e-4)
