"""Default transforms, missingness and shrinkage, on simulated cohorts whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dynpred_core as dp


def cohort_of(random, log_hazard, visits=None, **columns):
    """Followed for two years. The true risk in the first is given too."""
    rate = 0.25 * np.exp(log_hazard)
    time = random.exponential(1 / rate)
    patients = pd.DataFrame(
        {"id": range(len(rate)), "time": time.clip(max=2), "status": 1 * (time < 2)}
    )
    patients = pd.concat([patients, pd.DataFrame(columns)], axis=1)
    return dp.Cohort.from_tables(patients, visits), -np.expm1(-rate)


def at_entry(values):
    return pd.DataFrame({"id": range(len(values)), "time": 0.0, "m": values})


def risks(model, cohort):
    return model.predict(cohort, 0, window=1)["risk"].to_numpy()


def fit(kind, cohort, **options):
    return dp.Spec(kind, **options).aimed_at((0,), 1, None).fit(cohort)


@pytest.mark.parametrize("kind", ["cox", "landmark", "copula", "backward"])
@pytest.mark.parametrize("role", ["covariate", "marker"])
def test_patients_too_ill_for_a_test_get_their_own_risk(kind, role):
    random = np.random.default_rng(0)
    value, ill = random.normal(size=1500), random.random(1500) < 0.25
    known = np.where(ill, np.nan, value)
    columns = (
        {"visits": at_entry(known)}
        if role == "marker"
        else {"visits": at_entry(random.normal(size=1500)), "x": known}
    )
    cohort, truth = cohort_of(random, np.where(ill, 1.0, 0.4 * value), **columns)
    assert risks(fit(kind, cohort), cohort)[ill].mean() == pytest.approx(
        truth[ill].mean(), abs=0.05
    )


def test_a_skewed_covariate_is_logged_unless_the_hazard_clearly_follows_it_straight():
    random = np.random.default_rng(1)
    nodes = random.negative_binomial(0.5, 0.12, 2000)
    for log_hazard, logged in ((0.7 * np.log1p(nodes) - 1, True), (0.12 * nodes - 0.5, False)):
        cohort, truth = cohort_of(random, log_hazard, nodes=nodes)
        model = dp.fit("cox", cohort)
        assert model.design.covariates[0].logged == logged
        assert np.abs(risks(model, cohort) - truth).mean() < 0.025


@pytest.mark.parametrize("change", [lambda m: m - m.mean(), lambda m: m * (m > m.min())])
def test_centring_a_skewed_marker_or_one_zero_hardly_moves_a_risk(change):
    random = np.random.default_rng(2)
    values = random.lognormal(size=1000)
    cohort, _ = cohort_of(random, np.log(values), at_entry(values))
    changed = dp.Cohort.from_tables(cohort.patients, at_entry(change(values)))
    moved = risks(dp.fit("cox", cohort), cohort) - risks(dp.fit("cox", changed), changed)
    assert np.abs(moved).max() < 0.02


@pytest.mark.parametrize(
    ("kind", "name"), [("cox", "x"), ("cox", "m"), ("landmark", "m"), ("backward", "x")]
)
def test_a_spline_follows_a_u_shape(kind, name):
    random = np.random.default_rng(3)
    values = {each: random.uniform(-2, 2, 2000) for each in "xm"}
    cohort, truth = cohort_of(
        random, 0.5 * values[name] ** 2 - 0.7, at_entry(values["m"]), x=values["x"]
    )
    risk = risks(fit(kind, cohort, smooth=[name]), cohort)
    for part in (values[name] < -1.5, np.abs(values[name]) < 0.5):
        assert risk[part].mean() == pytest.approx(truth[part].mean(), abs=0.05)


def test_thirty_covariates_on_three_hundred_patients_are_shrunk_to_a_fair_slope():
    slopes = []
    for seed in range(9):
        random = np.random.default_rng(seed)
        x = pd.DataFrame(random.normal(size=(300, 30))).add_prefix("x")
        log_hazard = x.to_numpy()[:, :4] @ [0.4, 0.3, 0.2, 0.2]
        cohort, _ = cohort_of(random, log_hazard - 0.5, **x)
        model = dp.fit("cox", cohort)
        assert len(model.design.terms) == 30
        slopes.append(np.polyfit(np.log(-np.log1p(-risks(model, cohort))), log_hazard, 1)[0])
    assert 0.8 < np.median(slopes) < 1.3


@pytest.mark.parametrize("columns", [42, 400])
def test_noise_is_never_significant_for_having_been_selected(columns):
    significant, spreads = [], []
    for seed in range(2 if columns > 100 else 6):
        random = np.random.default_rng(seed)
        x = pd.DataFrame(random.normal(size=(300, columns))).add_prefix("x")
        cohort, _ = cohort_of(random, np.zeros(300), **x)
        model = dp.fit("cox", cohort)
        significant.append((model.summary()["p"] < 0.05).sum())
        spreads.append(risks(model, cohort).std())
    assert np.mean(significant) <= 0.05 * 42
    assert np.mean(spreads) < 0.06


def test_the_summary_gives_each_effect_per_standard_deviation():
    random = np.random.default_rng(5)
    columns = {
        "age": random.normal(60, 9, 500),
        "arm": random.choice([*"abc"], 500),
        "flag": 1 + (random.random(500) < 0.2),
    }
    cohort, _ = cohort_of(random, np.zeros(500), **columns)
    summary = dp.fit("cox", cohort).summary()
    spreads = pd.get_dummies(cohort.patients.iloc[:, 3:], drop_first=True).std(ddof=0)
    assert_allclose(
        summary["per_sd"] / summary["estimate"], spreads[["age", "arm_b", "arm_c", "flag"]]
    )


def test_a_marker_that_does_not_vary_at_entry_gets_no_row_in_cox():
    random = np.random.default_rng(6)
    visits = pd.concat(
        [at_entry(np.zeros(200)), at_entry(random.normal(size=200)).assign(time=0.1)]
    )
    cohort, _ = cohort_of(random, np.zeros(200), visits, age=random.normal(size=200))
    assert dp.fit("cox", cohort).summary()["term"].tolist() == ["age"]
