import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from scipy.special import expit, logit

import dynpred_core as dp
from dynpred_core.evaluation.estimates import Estimate
from dynpred_core.evaluation.outcomes import Outcomes
from dynpred_core.evaluation.scores import Score
from tests import reference

tied_rows = st.lists(
    st.tuples(st.integers(0, 9), st.integers(0, 2), st.integers(0, 6)), min_size=4, max_size=40
).map(lambda rows: np.array(rows).T)


def exponential(n, seed, competing=0.0):
    """Time, status, and the true risk of cause 1 by time 3."""
    random = np.random.default_rng(seed)
    rate = 0.1 * np.exp(random.normal(size=n))
    total = rate + competing
    event, censoring = random.exponential(1 / total), random.uniform(0, 8, n)
    status = (event <= censoring) * np.where(random.random(n) < rate / total, 1, 2)
    return np.minimum(event, censoring), status, rate / total * -np.expm1(-3 * total)


@pytest.mark.parametrize("case", ["survival", "competing", "survival_tied", "competing_tied"])
def test_scores_match_risk_regression(case):
    expected = reference.values("metrics")[case]
    rows = pd.read_csv(reference.shared(f"reference/{expected['file']}"))
    # R drops those censored on the horizon itself, as we do when the horizon is a moment later.
    found = dp.score(rows["time"], rows["status"], rows["risk"], 3 + 1e-6 * ("tied" in case))
    expected = expected["score"]
    for name in ("auc", "brier", "null_brier", "ipa"):
        assert getattr(found, name) == pytest.approx(expected[name], abs=1e-9)
    for name in ("auc_se", "brier_se", "null_brier_se"):
        assert getattr(found, name) == pytest.approx(expected[name], rel=0.01)
    gain = found.cell("brier").minus(found.cell("null_brier"))
    assert gain.value == pytest.approx(expected["brier_minus_null"], abs=1e-9)
    assert gain.se == pytest.approx(expected["brier_minus_null_se"], rel=0.01)


@given(tied_rows)
def test_sorting_agrees_with_counting_every_pair(rows):
    time, status, risk = rows
    found = dp.score(time, status, risk / 6, horizon=7)
    assume(not np.isnan(found.auc))
    weight, case, control = found.outcomes.weight, found.outcomes.case, found.outcomes.control
    right = (np.sign(risk[:, None] - risk) + 1) / 2
    against_controls = np.outer(weight * case, weight * control)
    against_later = np.outer(weight * case, weight * case) * (time[:, None] < time)
    assert found.auc == pytest.approx(np.average(right, weights=against_controls))
    assert found.concordance == pytest.approx(
        np.average(right, weights=against_controls + against_later)
    )


def test_concordance_without_censoring_is_harrells():
    random = np.random.default_rng(1)
    risk = random.random(700)
    time = random.exponential(1 / risk)
    expected = concordance_index(np.minimum(time, 3), -risk, time <= 3)
    assert dp.score(time, np.ones(700), risk, 3).concordance == pytest.approx(expected)


@pytest.mark.parametrize(
    "metric", ["auc", "concordance", "brier", "ipa", "oe_ratio", "calibration_slope", "rmspe"]
)
def test_influence_is_the_change_from_repeating_a_patient(metric):
    time, status, truth = exponential(600, 2, competing=0.05)
    time, risk = time.round(1), np.sqrt(truth).round(2)

    def cell(rows):
        return dp.score(time[rows], status[rows], risk[rows], 3, truth=truth[rows]).cell(metric)

    everyone, ending = np.arange(600), np.where(time > 3, 3, status)
    probed = np.concatenate([np.flatnonzero(ending == way)[:3] for way in range(4)])
    changes = [
        (cell(np.append(everyone, at)).value - cell(np.delete(everyone, at)).value) / 2
        for at in probed
    ]
    influence = cell(everyone).influence
    assert influence[probed] == pytest.approx(changes, abs=0.02 * influence.std(), rel=0.02)


def test_predicting_a_patient_many_times_adds_no_precision():
    time, status, risk = exponential(300, 3)
    once = dp.score(time, status, risk, 3)
    rows = np.arange(300).repeat(np.random.default_rng(0).integers(1, 9, 300))
    often = Score(Outcomes(time[rows], status[rows], 3, 1, rows, 300), risk[rows])
    pd.testing.assert_frame_equal(often.table(), once.table(), atol=1e-5)
    pd.testing.assert_frame_equal(often.net_benefit(), once.net_benefit())
    pd.testing.assert_frame_equal(often.roc(), once.roc())


@pytest.mark.parametrize("competing", [0, 0.1])
def test_true_risks_are_calibrated(competing):
    found = dp.score(*exponential(20_000, 4, competing), horizon=3)
    assert found.oe_ratio == pytest.approx(1, abs=0.03)
    assert found.calibration_slope == pytest.approx(1, abs=0.05)
    assert found.ici < 0.01
    assert found.cell("ici").interval[0] == 0
    for table in (found.calibration(), found.calibration_curve()):
        assert table["observed"].to_numpy() == pytest.approx(table["predicted"], abs=0.04)


def test_doubled_hazards_are_caught_by_calibration_and_not_by_ranking():
    time, status, truth = exponential(3_000, 5)
    doubled = 1 - (1 - truth) ** 2
    found = dp.score(time, status, doubled, 3, truth=truth)
    assert found.auc == pytest.approx(dp.score(time, status, truth, 3).auc)
    assert found.cell("oe_ratio").interval[1] < 0.75
    assert found.ici == pytest.approx((doubled - truth).mean(), abs=0.02)
    assert found.rmspe == pytest.approx(np.sqrt(((doubled - truth) ** 2).mean()))


def test_risks_twice_as_extreme_have_a_slope_of_a_half():
    time, status, truth = exponential(10_000, 6)
    overdone = expit(2 * logit(truth.clip(0.02, 0.98)))
    assert dp.score(time, status, overdone, 3).calibration_slope == pytest.approx(0.5, abs=0.04)


def test_each_tenth_is_set_against_kaplan_meier():
    time, status, risk = exponential(500, 7)
    tenths = dp.score(time, status, risk, 3).calibration()
    for rows, observed in zip(np.argsort(risk).reshape(10, 50), tenths["observed"], strict=True):
        curve = KaplanMeierFitter().fit(time[rows], status[rows])
        assert observed == pytest.approx(1 - curve.predict(3))


def test_net_benefit_and_roc_without_censoring_are_counts():
    random = np.random.default_rng(8)
    risk = random.random(200).round(2)
    case = random.random(200) < risk
    found = dp.score(np.where(case, 1, 9), case, risk, 3)
    at = found.net_benefit().set_index("threshold").loc[0.2]
    acted = risk >= 0.2
    assert at["net_benefit"] == pytest.approx((acted * np.where(case, 1, -0.25)).mean())
    assert at["upper"] - at["net_benefit"] == pytest.approx(
        1.96 * (acted * np.where(case, 1, -0.25)).std() / 200**0.5, rel=1e-3
    )
    assert at["treat_all"] == pytest.approx(np.where(case, 1, -0.25).mean())
    for point in found.roc().itertuples():
        assert point.sensitivity == pytest.approx((risk[case] >= point.threshold).mean())
        assert point.specificity == pytest.approx((risk[~case] < point.threshold).mean())


@given(tied_rows, st.integers(0, 9), st.sampled_from([1, 2, None]))
def test_every_cell_is_an_ordered_interval_or_has_a_reason(rows, horizon, cause):
    time, status, risk = rows
    table = dp.score(time, status, risk / 6, horizon, cause).table()
    assert (table["estimate"].isna() == (table["note"] != "")).all()
    known = table.dropna(subset="estimate")
    assert (known["lower"] <= known["estimate"] + 1e-12).all()
    assert (known["estimate"] <= known["upper"] + 1e-12).all()


def test_a_perfect_auc_on_few_patients_is_not_certain():
    found = dp.score([1, 2, 8, 9], [1, 1, 0, 0], [0.9, 0.8, 0.2, 0.1], 3)
    assert found.auc == 1
    assert found.cell("auc").interval[0] < 0.5


def test_follow_up_may_close_on_the_horizon_but_not_before():
    given = [0.1, 0.2, 0.3, 0.3], [1, 1, 0, 0], [0.9, 0.8, 0.2, 0.1]
    assert dp.score(*given, 0.1 + 0.2).brier == pytest.approx(0.025)
    assert dp.score(*given, 0.31).table()["note"].str.contains("Nobody is followed to").all()


@pytest.mark.parametrize("longer", [0, 6])
def test_a_few_followed_past_the_last_day_are_not_the_only_controls(longer):
    time, status, risk = exponential(400, 10, competing=0.05)
    closed, alive = np.minimum(time, 3), np.flatnonzero(time > 3)
    closed[alive[:longer]] += 0.01
    found = dp.score(closed, status * (time <= 3), risk, 3).table()
    pd.testing.assert_frame_equal(found, dp.score(time, status, risk, 3).table())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"risk": [0.1, 20]}, "from 0 to 1"),
        ({"risk": [0.1, np.nan]}, "none missing"),
        ({"risk": [0.1]}, "for each patient"),
        ({"time": ["soon", 2]}, "must be a number"),
        ({"status": [0.5, 1]}, "whole number"),
        ({"horizon": -1}, "zero or more"),
        ({"cause": 0}, "1 or more"),
    ],
)
def test_bad_input_is_named(change, message):
    given = {"time": [1, 2], "status": [1, 0], "risk": [0.1, 0.2], "horizon": 1}
    with pytest.raises(dp.DataError, match=message):
        dp.score(**given | change)


def test_the_mean_ici_of_calibrated_risks_still_reaches_zero():
    time, status, risk = exponential(6_000, 9)
    everyone = Outcomes(time, status, 3, 1, np.arange(6_000), 6_000)
    parts = [everyone.patient % 20 == part for part in range(20)]
    mean = Estimate.mean([Score(everyone.where(part), risk[part]).cell("ici") for part in parts])
    assert mean.value > 0.015
    assert mean.interval[0] == 0
