import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from tests import reference
from tests.models import cohorts
from tests.models.test_landmark import AS_THE_REFERENCE, by_reference_name

SUPERMODEL = AS_THE_REFERENCE | {"variant": "stratified", "landmarks": np.arange(0, 6.1, 0.5)}
SMALL = {"covariates": ["age"], "markers": ["enzyme"], "features": ["value"], "window": 3}


@pytest.mark.parametrize("case", [0, 1])
def test_a_fixed_variance_matches_the_dense_reference(case):
    values = reference.expected("landmark_pbc2")
    expected = values["d_converged"]["fixed_variance"][case]
    model = dp.fit(
        "landmark_frailty", reference.pbc2(), variance=expected["variance"], **SUPERMODEL
    )
    summary = by_reference_name(model.summary())
    assert summary["estimate"].to_dict() == pytest.approx(expected["coef"], abs=1e-6)
    assert summary["se"].to_dict() == pytest.approx(expected["se"], abs=1e-6)
    laplace = expected["laplace_diagonal"]
    assert model.log_likelihood == pytest.approx(laplace, abs=1e-6)
    assert model.aic == pytest.approx(2 * 9 - 2 * laplace)
    assert model.deviance == pytest.approx(2 * (laplace - values["b_ipl"]["loglik"]))


@pytest.mark.parametrize("options", [SUPERMODEL, {"markers": ["serBilir", "albumin"]}])
def test_held_out_accuracy_in_the_reference_folds(options):
    cohort = reference.pbc2()
    result = dp.validate(
        {"frailty": dp.Spec("landmark_frailty", **options)},
        cohort,
        [2, 4, 6],
        3,
        folds=pd.Series((cohort.ids - 1) % 5, cohort.ids),
        horizons=(),
        subgroups=(),
    )
    assert result.metrics.query("metric == 'brier'")["estimate"].mean() <= 0.120


@pytest.mark.parametrize("variant", ["smooth", "stratified", "separate", "visits"])
@pytest.mark.parametrize("variance", [0, 1e-9])
def test_a_vanishing_variance_gives_the_landmark_model(variant, variance):
    cohort, options = cohorts.cohort(), SMALL | {"variant": variant, "landmarks": [0, 1, 2]}
    plain = dp.fit("landmark", cohort, **options)
    frail = dp.fit("landmark_frailty", cohort, variance=variance, **options)
    assert frail.deviance == pytest.approx(0, abs=1e-5)
    np.testing.assert_allclose(frail.summary()["estimate"], plain.summary()["estimate"], atol=1e-6)
    ours, theirs = (each.bootstrap(cohort, 5).predict(cohort, 1, [3]) for each in (frail, plain))
    pd.testing.assert_frame_equal(ours, theirs, atol=2e-3)


def test_separate_errors_follow_their_landmarks_and_causes():
    cohort, options = cohorts.cohort(), SMALL | {"variant": "separate", "landmarks": [0, 1, 2]}
    plain = dp.fit("landmark", cohort, **options)
    frail = dp.fit("landmark_frailty", cohort, variance=1e-9, **options)
    np.testing.assert_allclose(frail.summary()["se"], plain.summary()["se"], rtol=1e-5)


def test_a_training_patients_own_outcome_never_enters_their_risk():
    patients, visits, _ = cohorts.tables()
    cohort = dp.Cohort.from_tables(patients, visits)
    model = dp.fit("landmark_frailty", cohort, variance=4, **SMALL)
    strangers = dp.Cohort.from_tables(
        patients.assign(id=patients["id"] + 1000, status=0), visits.assign(id=visits["id"] + 1000)
    )
    risk = model.predict(cohort, 1, window=2)["risk"]
    np.testing.assert_array_equal(risk, model.predict(strangers, 1, window=2)["risk"])
    assert len(model.parameters) == 2 * len(model.covariance) + len(model.steps.time)


def test_predictions_are_a_cox_model_on_the_fixed_effects():
    from lifelines import CoxPHFitter

    patients, visits, _ = cohorts.tables()
    patients = patients.assign(status=(patients["status"] > 0) * 1)
    cohort = dp.Cohort.from_tables(patients, visits)
    options = SMALL | {"variant": "stratified", "landmarks": [0], "window": 8, "ridge": 0}
    model = dp.fit("landmark_frailty", cohort, variance=2, **options)
    effect = model.summary().set_index("term")["estimate"]
    first = np.log(visits.groupby("id")["enzyme"].first().to_numpy())
    predictor = effect["log(enzyme)"] * first + effect["age"] * patients["age"]
    rows = patients[["time", "status"]].assign(predictor=predictor)
    peer = CoxPHFitter().fit(rows, "time", "status")
    assert peer.params_["predictor"] < 0.9  # effects given the frailty are too strong without it
    times = [np.sort(rows.query("status == 1")["time"])[30]]
    survival = peer.predict_survival_function(rows, times).iloc[0]
    np.testing.assert_allclose(model.predict(cohort, 0, times)["survival"], survival, atol=1e-4)


def test_the_chosen_variance_follows_the_data_and_not_the_ids(pbc):
    options = {"covariates": ["age"], "markers": ["bili", "albumin"], "window": 3, "ridge": 0}
    model = dp.fit("landmark_frailty", pbc, **options)
    renamed = dp.Cohort.from_tables(
        *(table.assign(id=-table["id"]).iloc[::-1] for table in (pbc.patients, pbc.visits))
    )
    again = dp.fit("landmark_frailty", renamed, **options)
    assert again.variance == model.variance > 0
    assert any("Neither it nor AIC is evidence" in note for note in model.notes)
    # Errors by patient allow for the repeats of each event; the model's own do not.
    given = dp.fit("landmark_frailty", pbc, variance=model.variance, **options)
    assert (model.summary()["se"] / given.summary()["se"]).median() > 1.1


def test_a_heavily_shrunk_effect_is_not_reported_as_certain(pbc):
    options = {"covariates": ["age"], "markers": ["bili", "albumin"], "window": 3}
    model = dp.fit("landmark_frailty", pbc, **options)
    given = dp.fit("landmark_frailty", pbc, variance=model.variance, **options)
    shrunk = model.summary()["term"].str.contains(":u")
    assert model.variance > 0 and shrunk.sum() == 8
    assert (model.summary()["se"] > given.summary()["se"])[shrunk].all()


@pytest.mark.parametrize("variance", [-1, 1e9, float("nan")])
def test_an_impossible_variance_is_refused(variance):
    with pytest.raises(dp.DataError, match="variance"):
        dp.Spec("landmark_frailty", variance=variance)
