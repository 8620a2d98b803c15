"""Scores where patients were sampled with unequal chances, or came under observation late."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.evaluation import default_landmarks, default_window
from dynpred_core.evaluation.coverage import BANDS, coverage_rows
from dynpred_core.evaluation.wording import design_in_words
from tests.evaluation.test_scores import exponential
from tests.evaluation.test_validate import COX, QUICK, cells, cohort_of

WEIGHED = ["auc", "concordance", "brier", "ipa", "oe_ratio", "calibration_slope", "rmspe"]


@given(st.integers(0, 1_000))
def test_a_weight_is_a_repeat_in_every_estimate(seed):
    time, status, truth = exponential(120, seed, competing=0.05)
    time, risk = time.round(), np.sqrt(truth).round(1)
    weight = np.random.default_rng(seed).integers(1, 5, 120)
    weighted = dp.score(time, status, risk, 3, truth=truth, sampling_weight=weight)
    *rows, known = (each.repeat(weight) for each in (time, status, risk, truth))
    repeated = dp.score(*rows, 3, truth=known)
    for name in WEIGHED:
        assert weighted.cell(name).value == pytest.approx(repeated.cell(name).value, abs=1e-4)
    for table, columns in {
        "roc": ["threshold", "sensitivity", "specificity"],
        "calibration": ["predicted", "observed"],
        "net_benefit": ["net_benefit", "treat_all"],
    }.items():
        pd.testing.assert_frame_equal(*(getattr(s, table)()[columns] for s in (weighted, repeated)))


def test_the_scale_of_the_weights_adds_no_precision():
    given, weight = exponential(300, 1), np.random.default_rng(0).uniform(1, 9, 300)
    one, other = (dp.score(*given, 3, sampling_weight=k * weight) for k in (1, 1_000))
    for table in ("table", "roc", "calibration", "calibration_curve", "net_benefit"):
        pd.testing.assert_frame_equal(getattr(one, table)(), getattr(other, table)())


@pytest.mark.parametrize("metric", WEIGHED)
def test_influence_is_the_slope_in_the_log_of_a_patients_weight(metric):
    time, status, truth = exponential(400, 2, competing=0.05)
    weight = np.where(status > 0, 1.0, 8.0)

    def cell(at=0, change=0.0):
        changed = weight * np.exp(change * (np.arange(400) == at))
        return dp.score(time, status, truth**0.5, 3, truth=truth, sampling_weight=changed).cell(
            metric
        )

    slopes = [(cell(at, 0.05).value - cell(at, -0.05).value) / 0.1 for at in range(12)]
    assert cell().influence[:12] == pytest.approx(slopes, rel=0.02, abs=0.02 * np.std(slopes))


def test_a_case_cohort_sample_gives_the_whole_cohorts_scores_with_honest_errors():
    def figures(found):
        benefit = found.net_benefit().set_index("threshold").loc[0.2]
        table = found.table().set_index("metric").loc[WEIGHED[:-1], ["estimate", "se"]]
        table.loc["benefit"] = benefit.iloc[0], (benefit["upper"] - benefit.iloc[0]) / 1.96
        return table

    def sample(seed):
        time, status, risk = exponential(1_000, seed)
        weight = np.where(status > 0, 1.0, 5.0)
        kept = np.random.default_rng([seed, 1]).random(1_000) * weight < 1
        return figures(
            dp.score(time[kept], status[kept], risk[kept], 3, sampling_weight=weight[kept])
        )

    truth = figures(dp.score(*exponential(50_000, 999), 3))["estimate"].to_numpy()
    estimates, errors = np.transpose([sample(seed) for seed in range(100)], (2, 0, 1))
    assert (abs(estimates.mean(axis=0) - truth) < 0.5 * estimates.std(axis=0)).all()
    assert errors.mean(axis=0) == pytest.approx(estimates.std(axis=0), rel=0.25)


def test_forecast_coverage_counts_a_weight_as_a_repeat():
    hits = pd.DataFrame(dict.fromkeys(BANDS, (True, True, False)))
    hits = hits.assign(id=[1, 1, 2], weight=[1.0, 1, 6], marker="m", ordinal=False)
    assert [(row["estimate"], row["values"]) for row in coverage_rows(hits)] == [(0.25, 3)] * 3


def test_validation_takes_the_cohorts_weights_into_every_table():
    weight = 1 + np.arange(300) % 4
    test, model = cohort_of(seed=1, sampling_weight=weight), {"Cox": dp.fit("cox", cohort_of())}
    rows = test.patients.loc[np.arange(300).repeat(weight)].drop(columns="sampling_weight")
    repeated = dp.Cohort.from_tables(rows.assign(id=range(len(rows))))
    ours, theirs = (dp.validate(model, each, [1], 3, subgroups=()) for each in (test, repeated))
    for table in ("metrics", "by_horizon"):
        one, other = (getattr(each, table).query("metric != 'ici'") for each in (ours, theirs))
        np.testing.assert_allclose(one["estimate"], other["estimate"], atol=1e-4)
        assert (one["se"] > 1.4 * other["se"]).all()
    assert ours.flow["scored"].item() == (test.time > 1).sum()
    assert "sampling weights" in str(dp.verdict(ours))


def by_age(n=3_000, seed=0):
    """People join between 45 and 85 if they are alive, and are followed for up to ten years."""
    random = np.random.default_rng(seed)
    x, entry = random.normal(size=n), random.uniform(45, 85, n)
    death = entry + random.exponential(1 / (0.06 * np.exp(x)))
    end = entry + random.uniform(4, 10, n)
    patients = {"id": range(n), "entry": entry, "time": np.minimum(death, end), "x": x}
    patients["status"] = (death <= end) * 1
    return dp.Cohort.from_tables(pd.DataFrame(patients), description=dp.Description(age_clock=True))


@pytest.fixture(scope="module")
def constant_hazard():
    """The hazard of `by_age`, learnt from a cohort that is followed from birth."""
    random = np.random.default_rng(1)
    x = random.normal(size=4_000)
    patients = {"id": range(4_000), "time": random.exponential(1 / (0.06 * np.exp(x))), "x": x}
    return dp.fit("cox", dp.Cohort.from_tables(pd.DataFrame(patients).assign(status=1)))


def test_only_those_who_had_entered_are_scored(constant_hazard):
    cohort = by_age()
    result = dp.validate({"Cox": constant_hazard}, cohort, [45.05, 60], 3, **QUICK)
    entered = cohort.patients.query("entry <= 60 < time")
    assert result.predictions.query("landmark == 60")["id"].tolist() == entered["id"].tolist()
    risk = constant_hazard.predict(cohort, 60, window=3)["risk"]
    by_hand = dp.score(entered["time"] - 60, entered["status"], risk, 3)
    early, later = cells(result, "brier").itertuples()
    assert later.estimate == pytest.approx(by_hand.brier)
    assert "Too few patients had entered and were event-free at age 45.05" in early.note
    assert "at age 45.05 and 60, for those who had entered" in design_in_words(result)


def test_the_defaults_are_round_ages_at_which_enough_had_entered():
    cohort = by_age()
    assert default_window(cohort) == 2
    assert default_landmarks(cohort, 2) == (50, 60, 70, 80)
    assert 45 < default_landmarks(by_age(60), 2)[0] < 90


def test_entry_at_zero_and_equal_weights_change_nothing():
    plain = dp.validate(COX, cohort_of(), folds=2)
    dressed = dp.validate(COX, cohort_of(entry=0.0, sampling_weight=1.0), folds=2)
    pd.testing.assert_frame_equal(plain.metrics, dressed.metrics)
    assert dp.verdict(plain) == dp.verdict(dressed)
