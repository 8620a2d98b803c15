"""What is written once for all kinds: columns, options, weights, progress and twins."""

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from tests.models import cohorts


@pytest.fixture(scope="module")
def cohort():
    return cohorts.cohort()


@pytest.fixture(scope="module")
def model(cohort):
    return dp.fit("cox", cohort)


def test_default_columns_leave_out_and_name_what_cannot_be_used():
    patients, visits, events = cohorts.tables()
    patients = patients.assign(
        site="one",
        months=patients["age"] * 12,
        name=patients["id"].astype(str),
        rare=np.where(patients["id"] < 9, patients["id"], np.nan),
        total=patients["status"],
        weight=np.where(patients["id"] > 3, 70 + patients["id"] % 5, np.nan),
    )
    described = dp.Description(avoid={"total": "it gives away the future"})
    model = dp.fit("landmark", dp.Cohort.from_tables(patients, visits, events, "years", described))
    notes = " ".join(model.notes)
    assert "Covariates: age, arm, weight. Markers: enzyme (log scale), pressure, grade." in notes
    assert all(f"Left out {name}:" in notes for name in ("site", "months", "name", "rare", "total"))
    assert "Missing weight (3 patients) was filled with 72." in notes


def test_a_category_marker_with_no_stated_order_is_ordered_by_risk():
    patients, visits, _ = cohorts.tables(400)
    cohort = dp.Cohort.from_tables(patients, visits.astype({"grade": str}))
    assert dp.fit("cox", cohort, markers=["grade"]).design.markers[0].levels == (
        "low",
        "mid",
        "high",
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["height"]}, "no covariate 'height'.*age, arm"),
        ({"markers": ["age"]}, "no marker 'age'"),
        ({"variant": "best"}, "smooth, stratified"),
        ({"windw": 3}, "no option 'windw'"),
        ({"window": -1}, "above zero"),
        ({"ridge": -1}, "zero or more"),
        ({"event_type": "fall"}, "no event type 'fall'"),
        ({"weights": [1, 2]}, "for each patient"),
    ],
)
def test_a_bad_option_is_named(cohort, options, message):
    with pytest.raises(dp.DataError, match=message):
        dp.fit("landmark", cohort, **options)


def test_a_misnamed_marker_is_an_error_not_a_patient_with_no_visits(model):
    patients, visits, _ = cohorts.tables()
    with pytest.raises(dp.DataError, match="needs the marker 'enzyme'"):
        model.predict(
            dp.Cohort.from_tables(patients, visits.rename(columns={"enzyme": "Enzyme"})), 1, [2]
        )


def test_a_bootstrap_needs_the_training_cohort_and_its_weights(model, cohort):
    weighted = dp.fit("cox", cohort, weights=pd.Series(2, cohort.ids))
    for fitted, given in ((model, cohorts.cohort(seed=1)), (weighted, cohort)):
        with pytest.raises(dp.DataError, match="cohort that the model was fitted to"):
            fitted.bootstrap(given)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("age", "one number"),
        (pd.Series(1.0, [1, 1]), "one number"),
        (np.full(160, 1 / 160), "160 patients worth 1. Divide"),
    ],
)
def test_weights_that_cannot_count_patients_are_refused(cohort, weights, message):
    with pytest.raises(dp.DataError, match=message):
        dp.fit("cox", cohort, weights=weights)


def test_a_weighted_fit_says_how_many_patients_its_errors_assume(cohort):
    assert "those of 16,080" in " ".join(dp.fit("cox", cohort, weights=[100.5] * 160).notes)


@pytest.mark.parametrize("kind", ["cox", "landmark", "joint", "backward", "copula", "jfm"])
def test_wild_values_are_named_and_barely_move_other_patients(kind, cohort):
    patients, visits, events = cohorts.tables()
    patients.loc[3, "age"], visits.loc[0, "pressure"] = 999, -9999
    slips = dp.Cohort.from_tables(patients, visits, events)
    columns = {"covariates": ["age"], "markers": ["pressure"]}
    clean, wild = (dp.fit(kind, each, **columns) for each in (cohort, slips))
    expected, found = (each.predict(slips, 0, window=1) for each in (clean, wild))
    assert (found["risk"] - expected["risk"])[~found["outside_range"]].abs().mean() < 0.01
    assert found.set_index("id").loc[patients.loc[3, "id"], "outside_range"]
    assert "Check age: it reaches 999, far above" in " ".join(wild.notes)
    assert "it reaches" not in " ".join(clean.notes)


def test_values_are_taken_as_they_are_without_the_automatic_transform():
    patients, visits, _ = cohorts.tables()
    patients.loc[3, "age"] = 999
    model = dp.fit("cox", dp.Cohort.from_tables(patients, visits), transform="none")
    assert model.design.covariates[0].highest == 1000  # 999, rounded outwards


def test_a_measurement_with_text_in_it_is_not_fitted_as_a_category():
    patients, visits, _ = cohorts.tables()
    visits["enzyme"] = visits["enzyme"].astype(object).mask(visits["enzyme"] < 0.1, "<0.1")
    with pytest.raises(dp.DataError, match="'enzyme' holds numbers, but also text such as '<0"):
        dp.fit("landmark", dp.Cohort.from_tables(patients, visits), markers=["enzyme"])


def test_more_events_than_any_training_patient_had_are_flagged(cohort):
    model, most = dp.fit("landmark", cohort), cohort.events["id"].value_counts().max()
    patients = cohort.patients[:2].assign(time=2, status=0)
    events = pd.DataFrame({"id": [1] * most + [2] * (most + 1)})
    events["time"] = np.linspace(0.1, 2, len(events))
    busy = dp.Cohort.from_tables(patients, events=events)
    assert model.predict(busy, 2, window=1)["outside_range"].tolist() == [False, True]
    assert model.flags(busy, 2)[["column", "value"]].to_numpy().tolist() == [["events", most + 1]]


def test_arguments_of_the_wrong_type_are_named(model, cohort):
    days = pd.Series(pd.to_timedelta([30], "D"), [1])
    for ask, message in (
        (lambda: model.predict(cohort, days, window=1), "The landmark must be a number"),
        (lambda: model.predict(cohort.patients, 1, window=1), "needs a Cohort"),
        (lambda: model.bootstrap(cohort.patients), "needs a Cohort"),
        (lambda: model.bootstrap(cohort, 1e2), "replicates must be a whole number"),
        (lambda: model.simulate(cohort, 1, [2], 1e2), "draws must be a whole number"),
    ):
        with pytest.raises(dp.DataError, match=message):
            ask()


def test_progress_rises_and_can_cancel(model, cohort):
    seen = []

    def progress(fraction, message):
        seen.append(fraction)
        if fraction > 0.3:
            raise dp.Cancelled

    with pytest.raises(dp.Cancelled):
        model.bootstrap(cohort, progress=progress)
    assert seen == [0, 0.125, 0.25, 0.375]


def test_twins_are_event_free_through_their_cap(model, cohort):
    twins = model.simulate(cohort, 1, [2], draws=20, seed=0, max_event_time=3)
    assert (twins["event_time"][twins["status"] == 0] == 3).all()
    assert twins["event_time"].between(1, 3).all()


@pytest.mark.parametrize(
    ("request_", "error", "message"),
    [
        ({"future_covariates": pd.DataFrame({"time": [2], "enzyme": 1})}, dp.DataError, "a marker"),
        ({"future_covariates": pd.DataFrame({"time": [2], "status": 1})}, dp.DataError, "outcome"),
        ({"draws": 10**9}, dp.DataError, "limit"),
        ({"max_event_time": 50}, dp.RangeError, "max_event_time"),
    ],
)
def test_an_impossible_simulation_is_refused(model, cohort, request_, error, message):
    with pytest.raises(error, match=message):
        model.simulate(cohort, 1, [2], **request_)


def test_a_default_model_never_shows_ascites_as_good_news(pbc):
    # Alone it is a grave sign; beside edema its estimate turns slightly protective, by chance.
    assert "ascites" not in [marker.name for marker in dp.fit("landmark", pbc).design.markers]
    named = dp.fit("landmark", pbc, markers=["ascites", "edema", "bili"])
    assert len(named.design.markers) == 3
