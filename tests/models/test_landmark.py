import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from tests import reference
from tests.models import cohorts

NAMES = {"log(serBilir)": "logbili", ":u^2": "_u2", ":u": "_u", "u^2": "u2"}
AS_THE_REFERENCE = {
    "markers": ["serBilir", "albumin"],
    "transform": {"serBilir": "log", "albumin": "none"},
    "window": 3,
    "ridge": 0,
}


def by_reference_name(summary):
    names = summary["term"]
    for ours, theirs in NAMES.items():
        names = names.str.replace(ours, theirs)
    return summary.set_index(names)


@pytest.mark.parametrize(("variant", "case"), [("stratified", "b_ipl"), ("smooth", "c_ipl_star")])
def test_supermodels_match_r_survival(variant, case):
    cohort, expected = reference.pbc2(), reference.expected("landmark_pbc2")[case]
    grid = np.arange(0, 6.1, 0.5)
    model = dp.fit("landmark", cohort, variant=variant, landmarks=grid, **AS_THE_REFERENCE)
    summary = by_reference_name(model.summary())
    assert summary["estimate"].to_dict() == pytest.approx(expected["coef"], abs=1e-6)
    assert summary["se"].to_dict() == pytest.approx(expected["robust_se"], abs=1e-6)
    assert model.log_likelihood == pytest.approx(expected["loglik"], abs=1e-6)
    risks = pd.DataFrame(expected["risks"]).rename(columns={"s": "landmark"})
    predicted = model.predict(cohort, risks[["id", "landmark"]], window=3)
    assert predicted["risk"].tolist() == pytest.approx(risks["risk"].tolist(), abs=1e-6)


def test_separate_models_match_r_survival():
    cohort, fits = reference.pbc2(), reference.expected("landmark_pbc2")["a_separate"]["fits"]
    model = dp.fit("landmark", cohort, variant="separate", landmarks=[1, 3, 5], **AS_THE_REFERENCE)
    parts = by_reference_name(model.summary()).groupby("part", sort=False)
    for (_, summary), expected in zip(parts, fits, strict=True):
        assert summary["estimate"].to_dict() == pytest.approx(expected["coef"], abs=1e-6)
        assert summary["se"].to_dict() == pytest.approx(expected["se"], abs=1e-6)
        known = cohort.visits.query(f"id == 2 and time <= {expected['landmark']}").iloc[-1]
        values = {"logbili": np.log(known["serBilir"]), "albumin": known["albumin"]}
        values |= cohort.patients.set_index("id").loc[2].to_dict()
        predictor = sum(values[name] * effect for name, effect in expected["coef"].items())
        risk = model.predict(cohort.subset([2]), expected["landmark"], window=3)["risk"].item()
        assert risk == pytest.approx(-np.expm1(-np.exp(predictor) * expected["H_window"]), abs=1e-6)
    assert model.log_likelihood == pytest.approx(sum(fit["loglik"] for fit in fits), abs=1e-6)


@pytest.fixture(scope="module")
def irregular():
    random, n = np.random.default_rng(3), 150
    patients = pd.DataFrame({"id": range(n), "time": random.uniform(1, 6, n)}).assign(
        status=random.integers(0, 2, n), age=random.normal(60, 9, n)
    )
    owner = np.repeat(range(n), 4)
    times = patients["time"].to_numpy()[owner] * random.random((2, 4 * n))
    visits = pd.DataFrame({"id": owner, "time": times[0], "m": random.normal(5, 2, 4 * n)})
    visits.loc[::4, "time"] = 0
    events = pd.DataFrame({"id": owner, "time": times[1]}).sample(frac=0.5, random_state=1)
    return dp.Cohort.from_tables(patients, visits, events)


def assert_maximises(model, x, start, end, died):
    """The Breslow partial likelihood and its score, by brute force at the reported estimates."""
    predictor = x @ model.summary()["estimate"].to_numpy()
    at_risk = ((start < end[died, None]) & (end[died, None] <= end)) * np.exp(predictor)
    partial = predictor[died].sum() - np.log(at_risk.sum(1)).sum()
    assert partial == pytest.approx(model.log_likelihood)
    assert x[died].sum(0) == pytest.approx((at_risk @ x / at_risk.sum(1)[:, None]).sum(0))


def test_features_and_interactions_match_rows_built_by_hand(irregular):
    rows = []
    for patient in irregular.patients.query("time > 2").itertuples():
        visits = irregular.visits.query(f"id == {patient.id} and time <= 2")
        events = irregular.events.query(f"id == {patient.id} and time <= 2")["time"]
        centred = visits["time"] - visits["time"].mean()
        features = {
            "m": visits["m"].iloc[-1],
            "m average": np.average(visits["m"], weights=np.exp(visits["time"] / 3)),
            "m slope": centred @ visits["m"] / (centred @ centred + 0.25),
            "m change": visits["m"].iloc[-1] - visits["m"].iloc[0],
            "log(1 + count)": np.log1p(len(events)),
            "recency": np.exp(events.max() - 2) if len(events) else 0,
        }
        products = {f"{name}:age": value * patient.age for name, value in features.items()}
        outcome = {"T": min(patient.time, 5), "E": int(patient.status and patient.time <= 5)}
        rows.append(features | products | outcome | {"age": patient.age})
    features = ("value", "average", "slope", "change", "count", "recency")
    model = dp.fit(
        "landmark",
        irregular,
        landmarks=[2],
        window=3,
        features=features,
        interactions=True,
        ridge=0,
    )
    rows = pd.DataFrame(rows)
    x = rows[model.summary()["term"]].to_numpy()
    assert x.shape[1] == 13
    assert_maximises(model, x, np.full(len(x), 2), rows["T"].to_numpy(), rows["E"].to_numpy() == 1)


def test_the_visits_variant_maximises_the_likelihood_of_one_row_a_visit(irregular):
    model = dp.fit("landmark", irregular, variant="visits", window=2, features=["value"], ridge=0)
    rows = irregular.visits.merge(irregular.patients, on="id", suffixes=("", "_end"))
    start, end = rows["time"].to_numpy(), np.minimum(rows["time_end"], rows["time"] + 2).to_numpy()
    died = ((rows["status"] == 1) & (rows["time_end"] == end)).to_numpy()
    u, m = start / (model.stacking.grid.landmarks[-1] * irregular.time.max()), rows["m"]
    x = np.column_stack([m, rows["age"], m * u, m * u**2, u, u**2])
    assert_maximises(model, x, start, end, died)


def test_a_grid_with_holes_does_not_predict_across_them(pbc):
    model = dp.fit("landmark", pbc, markers=["bili"], landmarks=[0, 1, 6], window=2)
    assert model.reach(pbc, np.array([0.5, 2, 4, 6, 7])) == pytest.approx(
        [2.5, 3, np.nan, 8, np.nan], nan_ok=True
    )
    with pytest.raises(dp.RangeError, match="up to 3 years"):
        model.predict(pbc, 2, window=2)


def test_round_times_give_the_same_grid_in_every_unit():
    patients = cohorts.tables(90, seed=10)[0]
    days = np.ceil(patients["time"] * 365.25 / 180) * 180
    risks = []
    for unit, length in (("days", 1), ("months", 365.25 / 12), ("years", 365.25)):
        cohort = dp.Cohort.from_tables(patients.assign(time=days / length), time_unit=unit)
        model = dp.fit("landmark", cohort, window=720 / length)
        risks.append(model.predict(cohort, 360 / length, window=360 / length)["risk"])
    assert np.ptp(risks, axis=0).max() < 1e-9


def test_a_stratified_model_predicts_only_from_its_grid(pbc):
    spec = dp.Spec("landmark", variant="stratified", markers=["bili"], landmarks=[0, 2])
    with pytest.raises(dp.RangeError, match="from 0, 2 years"):
        spec.fit(pbc).predict(pbc, 1, window=1)
    assert len(spec.aimed_at((1.0,), 6, None).fit(pbc).predict(pbc, 1, window=6)) == 290


def test_bootstrap_spread_agrees_with_the_robust_errors(pbc):
    cohort = pbc.censor([2])
    model = dp.fit("landmark", cohort, markers=["bili", "albumin"], window=3, ridge=0)
    resampled = model.bootstrap(cohort, 200, seed=1).replicates
    spread = [term.value.std() for term in model.terms(resampled)]
    assert spread == pytest.approx(model.summary()["se"].tolist(), rel=0.25)
