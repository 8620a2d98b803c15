"""The check along each predictor. `benchmarks.validation_study` measures its error rates."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

import dynpred_core as dp
from dynpred_core.evaluation.by_predictor import predictor_table
from dynpred_core.evaluation.outcomes import Outcomes
from dynpred_core.evaluation.pooling import HeldOutRisks
from dynpred_core.reports.validation import validation_report

QUICK = {"horizons": (), "subgroups": (), "folds": 2}


def checked(n, seed, true_term, predicted_term, sampled=False):
    """Of fixed risks within 3 years. Each term is a function of x, and follow-up depends on z."""
    random = np.random.default_rng(seed)
    x, z = random.normal(size=(2, n))
    rate = 0.01 if sampled else 0.08
    death = random.exponential(1 / (rate * np.exp(true_term(x))))
    end = random.uniform(1, 12, n) * np.exp(0.4 * z)
    weight = np.where(sampled & (death > end), 20.0, 1.0)
    patients = pd.DataFrame({"id": range(n), "time": np.minimum(death, end), "x": x, "z": z})
    patients = patients.assign(status=(death <= end) * 1, sampling_weight=weight)
    cohort = dp.Cohort.from_tables(patients[random.random(n) * weight < 1])
    risk, starts = -np.expm1(-3 * rate * np.exp(predicted_term(cohort.patients["x"]))), [0, 1, 2]

    def held_out(start):
        rows = np.flatnonzero(cohort.time > start)
        ended = cohort.follow_up.take(rows)
        outcomes = Outcomes(ended.exit, ended.cause, start + 3, 1, rows, len(cohort), ended.weight)
        return HeldOutRisks(start, 3, outcomes, {"Model": risk.to_numpy()[rows]})

    return cohort, predictor_table(cohort, cohort.description, [*map(held_out, starts)], starts)


@pytest.mark.parametrize(("n", "sampled"), [(200, False), (2_000, False), (6_000, True)])
def test_true_risks_seldom_raise_an_alarm(n, sampled):
    tables = [checked(n, seed, np.positive, np.positive, sampled)[1] for seed in range(15)]
    missed = [(~t["predicted"].between(t["lower"], t["upper"])).any() for t in tables]
    assert sum(missed) <= 2


def test_a_flat_line_through_a_u_is_caught_at_both_ends():
    for seed in range(5):
        table = checked(1_500, seed, lambda x: 1.2 * abs(x) - 1, lambda x: 0 * x + 0.15)[1]
        along = table[table["landmark"].isna() & (table["predictor"] == "x")]
        assert (along["wrong"] & (along["predicted"] < along["lower"])).iloc[[0, -1]].all()


def test_each_group_is_set_against_its_own_weighted_kaplan_meier():
    cohort, table = checked(6_000, 0, np.positive, np.positive, sampled=True)
    row = table.query("landmark == 1 and predictor == 'z'").iloc[-1]
    group = cohort.patients.query(f"time > 1 and z > {row['group'].removeprefix('over ')}")
    curve = KaplanMeierFitter().fit(
        group["time"], group["status"], weights=group["sampling_weight"].astype(int)
    )
    assert (row["patients"], row["observed"]) == (len(group), pytest.approx(1 - curve.predict(4)))


@pytest.mark.parametrize(
    ("trait", "words"),
    [("u_shape", "too low where potassium is"), ("untested", "too low where walk is not recorded")],
)
def test_the_verdict_and_the_report_name_a_clear_failure(trait, words):
    cohort = dp.simulate_cohort("traits", 2_000, trait=trait).cohort
    models = {"Cox": dp.Spec("cox", covariates=["age", "sex"])}
    result = dp.validate(models, cohort, [0], 3, **QUICK)
    assert words in dp.verdict(result).headline
    assert dp.verdict(result).tone != "good"
    assert f"<td>{words.split()[3]}: " in validation_report(result, cohort, models)


def test_errors_that_cancel_over_the_landmarks_are_found_at_each():
    cohort = dp.simulate_cohort("traits", 2_000, trait="crossing").cohort
    table = dp.validate({"Cox": dp.Spec("cox")}, cohort, [0, 1], 1, **QUICK).by_predictor
    operated = table.query("predictor == 'surgery' and group == 'yes' and wrong").set_index(
        "landmark"
    )
    assert np.sign(operated["observed"] - operated["predicted"])[[0.0, 1.0]].tolist() == [1, -1]


def test_each_type_of_event_is_checked_by_its_count_so_far():
    random = np.random.default_rng(0)
    had = random.random(1_000) < 0.3
    death = random.exponential(1 / np.where(had, 0.4, 0.05))
    patients = pd.DataFrame(
        {"id": range(1_000), "time": death.clip(max=5), "status": 1 * (death < 5)}
    )
    events = pd.DataFrame({"id": np.flatnonzero(had), "time": -1.0, "type": "heart failure"})
    cohort = dp.Cohort.from_tables(patients, None, events)
    blind = {"Cox": dp.Spec("cox", covariates=[])}
    found = dp.verdict(dp.validate(blind, cohort, [0], 2, **QUICK))
    assert "where Heart failure count is" in found.headline
