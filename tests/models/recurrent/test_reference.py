"""Against independent implementations of the same likelihoods."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.cohort.follow_up import FollowUp
from dynpred_core.cohort.history import Histories, Records
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.kinds.recurrent.prediction import death_risk
from dynpred_core.models.kinds.recurrent.process import Exposure, Lives, Process
from dynpred_core.models.kinds.recurrent.scores import RecurrentLikelihood
from dynpred_core.numerics.baselines import Baseline
from tests import reference

PLAIN = {"baseline": "weibull", "prior": False}


def by_reference_name(model):
    """Estimates and standard errors, with the Weibull scale in days."""
    found = {}
    for row in model.summary().itertuples():
        side = "R" if row.part.startswith("recurrent") else "D"
        names = {"shape": f"shape_{side}", "variance": "frailty_variance", "psi": "alpha"}
        if row.term == "log scale":
            found[f"scale_{side}"] = np.exp(row.estimate) * np.array([1, row.se])
        else:
            found[names.get(row.term, f"{side}_{row.term.replace('=', '')}")] = row.estimate, row.se
    return pd.DataFrame(found, index=["estimate", "se"])


@pytest.mark.parametrize(
    "case",
    [
        "a_gap_weibull_lognormal",
        "b_gap_weibull_gamma",
        "d_calendar_weibull_gamma",
        "e_calendar_weibull_lognormal",
    ],
)
def test_jfm_matches_the_exact_fit_to_the_readmissions(case):
    cohort, expected = reference.readmission(), reference.values("jfm_readmission")[case]
    _, clock, _, frailty = case.split("_")
    model = dp.fit("jfm", cohort, clock=clock, frailty=frailty, **PLAIN)
    assert model.log_likelihood == pytest.approx(expected["exact_mle"]["loglik"], abs=1e-3)
    for row, found in by_reference_name(model).iterrows():
        assert found.to_dict() == pytest.approx(expected["exact_mle"][row], rel=1e-3)
    for row in expected["predictions"]:
        risk = model.predict(cohort, {row["id"]: row["t"]}, window=row["window"])["risk"].item()
        assert risk == pytest.approx(row["exact_at_exact_mle"], abs=1e-4)


def fixed_case(shared, given):
    free = {
        "none": lambda theta: [],
        "clayton": lambda theta: [np.log(theta)],
        "frank": lambda theta: [theta / 4],
        "gaussian": lambda theta: [np.arctanh(theta)],
    }[given["copula"]](given.get("theta"))
    if rho := given.get("rho"):
        free += [np.log(given["innovation_variance"] / (1 - rho**2)) / 2, np.arctanh(rho)]
    weibull, both = Baseline("weibull", np.array([0.0, 1.0])), np.arange(2)
    process = Process(
        death_baseline=weibull, gap_baseline=weibull, death_columns=both, gap_columns=both
    )
    if free:
        process = replace(process, family=given["copula"], states=7 if rho else 1)
    hazards = [
        [shared[f"log_rate_{part}"], np.log(shared[f"shape_{part}"]), *shared[f"beta_{part}"]]
        for part in ("death", "event")
    ]
    return process, np.hstack([*hazards, np.log(shared["frailty_variance"]), shared["psi"], free])


@pytest.mark.parametrize("number", range(8))
def test_likelihoods_and_survival_at_fixed_parameters(number):
    values = reference.values("recurrent_fixed_parameters")
    case, patients = values["cases"][number], pd.DataFrame(values["patients"])
    process, parameters = fixed_case(values["shared_parameters"], case["parameters"])
    times = np.concatenate(patients["events"])
    events = Records(patients["events"].map(len).to_numpy(), times, times)
    x, ones = np.vstack(patients["x"]), np.ones(6)
    follow_up = FollowUp(0 * ones, patients["time"].to_numpy(), patients["died"].to_numpy(), ones)
    histories = Histories(follow_up.exit, follow_up.entry, x, x, events=(events,))
    design = Design(time_unit="years", time_scale=1.0, causes={1: "death"})
    sample = Sample(design, histories, follow_up, ones, None)

    expected, alive = pd.DataFrame(case["patients"]), ~sample.follow_up.had_event
    wider = (np.arange(6) == 5) & (process.states > 1)  # as the file allows for 20 events
    found = RecurrentLikelihood(process, sample)(parameters)[0]
    assert (np.abs(found - expected["log_likelihood"]) < np.where(wider, 0.05, 0.005)).all()
    lives = Lives(Exposure(process, histories), parameters[None])
    survival = 1 - death_risk(lives, histories.landmark[:, None] + [1, 3])[0]
    error = np.abs(survival - expected[["survival_1_later", "survival_3_later"]]).max(axis=1)
    assert (error < np.where(wider, 0.003, 0.001))[alive].all()


def readmission_in_years():
    days = reference.readmission()
    patients, events = (t.assign(time=t["time"] / 365.25) for t in (days.patients, days.events))
    return dp.Cohort.from_tables(patients, events=events)


def test_the_readmissions_show_no_dependence_beyond_the_frailty():
    expected = reference.values("recurrent_real")["readmission"]["jfm_log_likelihood"]
    model = dp.fit("jhcm", readmission_in_years(), **PLAIN)
    assert model.log_likelihood == pytest.approx(expected, abs=0.01)
    assert model.summary().set_index("term")["estimate"]["theta"] < 1e-3
    assert "no dependence" in model.notes[-1]


def test_the_heart_failure_fits_match(hf_action):
    expected = reference.expected("hf_action")
    jfm, jhcm = (dp.fit(kind, hf_action, **PLAIN) for kind in ("jfm", "jhcm"))
    found = {
        "jfm_log_likelihood": jfm.log_likelihood,
        "jfm_psi": jfm.summary().set_index("term")["estimate"]["psi"],
        "jhcm_clayton_log_likelihood": jhcm.log_likelihood,
        "jhcm_theta": jhcm.summary().set_index("term")["estimate"]["theta"],
    }
    assert found == pytest.approx({name: expected[name] for name in found}, abs=0.01)


@pytest.mark.parametrize("name", ["readmission", "hfaction"])
def test_held_out_accuracy_matches(name, hf_action):
    cohort, expected = hf_action, reference.expected("hf_action")["cross_validated"]
    if name == "readmission":
        cohort = readmission_in_years()
        expected = reference.values("recurrent_real")[name]["cross_validated"]
    folds = pd.Series(np.arange(len(cohort)) % 5, np.sort(cohort.ids))
    landmarks = [row["landmark"] for row in expected]
    result = dp.validate({"JFM": dp.Spec("jfm", **PLAIN)}, cohort, landmarks, 2, folds)
    found = result.metrics.set_index(["landmark", "metric"])["estimate"]
    for row in expected:
        for metric in ("auc", "brier"):
            assert found[row["landmark"], metric] == pytest.approx(row[metric], abs=1e-3)
