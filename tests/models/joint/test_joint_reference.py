"""The joint model on public cohorts, against independent fits and the peers' held-out scores."""

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from tests import reference

PLAIN = {"trajectory": "linear", "baseline": "weibull", "prior": False}


def as_the_reference_names_them(model, marker):
    """Estimates and standard errors. The reference gives variances, and exp(γ0)·t^shape."""
    table = model.summary().set_index("term")
    names = {"intercept": "beta0", "time": "beta1", "residual sd": "sigma", marker: "alpha"}
    names |= {f"{marker} slope": "alpha_slope", "treat=prednisone": "prednisone"}
    estimate, se = (dict(table[column].rename(names)) for column in ("estimate", "se"))
    for name, term in (("D00", f"sd({marker} intercept)"), ("D11", f"sd({marker} time)")):
        estimate[name], se[name] = estimate[term] ** 2, 2 * estimate[term] * se[term]
    correlation = estimate[f"cor({marker} intercept, {marker} time)"]
    estimate["D01"] = correlation * np.sqrt(estimate["D00"] * estimate["D11"])
    estimate["gamma0"] = -estimate["shape"] * estimate["log scale"]
    return estimate, se


def assert_matches(model, marker, exact):
    estimate, se = as_the_reference_names_them(model, marker)
    assert model.log_likelihood == pytest.approx(exact["loglik"], abs=0.05)
    for name, value in exact["estimate"].items():
        assert estimate[name] == pytest.approx(value, abs=0.05 * exact["se"][name]), name
    for name in exact["se"].keys() - {"D01", "gamma0"}:
        assert se[name] == pytest.approx(exact["se"][name], rel=0.01), name


@pytest.mark.parametrize(
    ("case", "link"), [("value", ["value"]), ("value_and_slope", ["value", "slope"])]
)
def test_pbc2_matches_an_independent_fit(case, link):
    cohort, known = reference.pbc2(), reference.expected("jm_pbc2")[case]
    model = dp.fit("joint", cohort, markers=["serBilir"], transform="log", link=link, **PLAIN)
    assert_matches(model, "log(serBilir)", known["exact_mle"])
    wanted = pd.DataFrame(known["survival_predictions"])
    found = model.predict(cohort, 3, wanted["u"].unique()).set_index(["id", "time"])["survival"]
    found = found[pd.MultiIndex.from_frame(wanted[["id", "u"]])]
    assert found.to_numpy() == pytest.approx(wanted["integrated_at_exact_mle"], abs=2e-3)


def test_prothro_matches_an_independent_fit():
    model = dp.fit("joint", reference.prothro(), transform="none", **PLAIN)
    assert_matches(model, "pro", reference.values("jm_prothro")["exact_mle"])


def held_out(cohort, landmarks, window, **options):
    folds = pd.Series((cohort.ids - 1) % 5, cohort.ids)
    models = {"joint": dp.Spec("joint", **options)}
    return dp.validate(models, cohort, landmarks, window, folds, horizons=(), subgroups=())


def test_two_markers_predict_held_out_pbc2_patients_as_well_as_jmbayes2():
    result = held_out(reference.pbc2(), [2, 4, 6], 3, markers=["serBilir", "albumin"])
    ours = result.metrics.groupby("metric")["estimate"].mean()
    scores = reference.expected("cv_pbc2")["scores"]
    theirs = pd.DataFrame([each["JMbayes2_bili_albumin_centred"] for each in scores]).mean()
    assert ours["brier"] <= theirs["brier"]
    assert ours["auc"] >= theirs["auc"] - 0.01
    assert result.coverage.query("band == 0.95")["estimate"].between(0.90, 0.98).tolist() == [1, 1]


def test_forecast_bands_cover_held_out_prothro_values():
    coverage = held_out(reference.prothro(), [1, 2, 4], 2).coverage.query("band == 0.95")
    assert 0.90 <= coverage["estimate"].item() <= 0.98


@pytest.mark.parametrize("name", ["pbc2", "heart_valve", "prothro", "epileptic", "wbc"])
def test_the_default_fit_expects_the_observed_events_to_within_15_percent(name):
    cohort = getattr(reference, name)()
    landmark, horizon = np.quantile(cohort.time, [0.2, 0.7])
    risk = dp.fit("joint", cohort).predict(cohort, landmark, [horizon])["risk"].mean()
    at_risk = cohort.where(cohort.follow_up.at_risk(landmark))
    observed = 1 - at_risk.follow_up.life_table().survival(horizon)
    assert observed / risk == pytest.approx(1, abs=0.15)
