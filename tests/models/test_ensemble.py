import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.models.kinds.ensemble import members, selection
from dynpred_core.models.kinds.ensemble.stacking import WEIGHT_SD, Holdout
from tests.models import cohorts


@pytest.fixture(scope="module")
def cohort():
    return cohorts.cohort(300)


def test_the_curve_is_the_mix_and_carries_on_without_a_jump_past_a_members_range(cohort):
    model = dp.fit("ensemble", cohort, members=["landmark", "cox"], mix=[3, 1], window=2)
    landmark, cox = model.members.by_name.values()

    def predicted(each, times):
        return (
            each.predict(cohort, 1, times)
            .set_index(["time", "id"])
            .sort_index()[["survival", "risk_1"]]
        )

    mixed, baseline = predicted(model, [2, 3, 5]), predicted(cox, [2, 3, 5])
    within = 0.75 * predicted(landmark, [2, 3]) + 0.25 * predicted(cox, [2, 3])
    pd.testing.assert_frame_equal(mixed.loc[[2.0, 3.0]], within)
    carried = mixed.loc[3.0, "survival"] / baseline.loc[3.0, "survival"]
    later = mixed.loc[3.0] + (baseline.loc[5.0] - baseline.loc[3.0]).mul(carried, axis=0)
    pd.testing.assert_frame_equal(mixed.loc[5.0], later)
    pd.testing.assert_frame_equal(predicted(model, [5]).loc[5.0], later)


def test_a_member_that_knows_nothing_gets_little_weight(cohort):
    blind = dp.Spec("cox", covariates=[], markers=[])
    summary = dp.fit("ensemble", cohort, members=[blind, "landmark"], window=2).summary()
    assert summary["estimate"].sum() == pytest.approx(1)
    assert summary.set_index("term").loc["Landmark", "estimate"] > 0.75


def test_a_member_that_fails_is_left_out_and_named(cohort):
    model = dp.fit("ensemble", cohort, members=["cox", dp.Spec("landmark", markers=["absent"])])
    assert list(model.weights) == ["Baseline Cox"]
    assert any("Landmark was left out" in note and "absent" in note for note in model.notes)


def test_for_one_cause_every_member_must_separate_causes(cohort):
    assert dp.fit("ensemble", cohort, members=["cox", "jfm"], mix=[1, 1]).causes == {}
    with pytest.raises(dp.DataError, match="cannot predict one cause"):
        dp.fit("ensemble", cohort, members=["cox", "jfm"], cause=2)


@given(st.integers(0, 1000))
def test_no_other_weights_score_better(seed):
    random = np.random.default_rng(seed)
    truth = random.random((200, 3))
    outcome, weight = (random.random((200, 3)) < truth) * 1.0, random.random((200, 3))
    risks = truth + random.normal(size=(4, 200, 3)) * random.random((4, 1, 1))
    holdout, shares = Holdout(None, None, None, outcome, weight, None), random.dirichlet([1] * 4)

    def loss(mix):
        prior = holdout.brier(risks).min() / WEIGHT_SD**2 * ((mix - shares) ** 2).sum()
        return ((np.tensordot(mix, risks, 1) - outcome) ** 2 * weight).sum() + prior

    best = holdout.best_mix(risks, 3 * shares)
    rivals = np.vstack([np.eye(4), 0.9 * best + 0.1 * random.dirichlet(np.ones(4), 50)])
    assert (best >= 0).all()
    assert loss(best) <= min(map(loss, rivals)) + 1e-6


def test_the_band_spans_members_that_disagree_even_past_ones_range(cohort):
    blind = dp.Spec("cox", covariates=[], markers=[])
    model = dp.fit("ensemble", cohort, members=[blind, "landmark"], window=2, mix=[1, 1])
    band = model.bootstrap(cohort, 100).predict(cohort, 1, [3, 5])
    near, far = band.query("time == 3"), band.query("time == 5")
    for member in model.members.by_name.values():
        risk = member.predict(cohort, 1, [3])["risk"].to_numpy()
        assert ((near["risk_lower"] <= risk) & (risk <= near["risk_upper"])).all()
    assert (far["risk_lower"].to_numpy() > near["risk_lower"]).all()


def test_a_cause_may_be_named(cohort):
    by_name, by_code = (
        dp.fit("ensemble", cohort, members=["cox", "landmark"], cause=cause)
        for cause in ("cause 2", 2)
    )
    assert by_name.weights == by_code.weights


@pytest.fixture
def few_kinds(monkeypatch):
    """Trials in a small cohort, and no trees."""
    monkeypatch.setattr(selection, "TRIAL_PATIENTS", 150)
    monkeypatch.setattr(selection, "TRIAL_EVENTS", 30)
    monkeypatch.setattr(selection, "AFTER_TRIAL", 3)
    for kind in ("boosted", "copula", "landmark"):
        monkeypatch.setitem(members.PLACES, kind, members.Place(share=0))


def test_a_member_that_cannot_help_is_fitted_only_to_a_sample(few_kinds):
    model = dp.fit("ensemble", dp.simulate_cohort("traits", 1500, trait="u_shape").cohort)
    assert list(model.weights) == ["Baseline Cox", "Additive"]
    assert any("Tried on a sample" in note and "Joint" in note for note in model.notes)


def test_a_member_that_passes_its_trial_is_resampled_on_its_own_patients(few_kinds):
    drawn = dp.simulate_cohort("marker", 700)
    model = dp.fit("ensemble", drawn.cohort, window=2)
    joint = next(each for each in model.members.by_name.values() if each.about.kind == "joint")
    assert joint.training.patients == 450
    table = model.bootstrap(drawn.cohort, 40).predict(drawn.cohort, 2, window=2)
    truth = drawn.true_risk(2, 2).to_numpy()
    assert ((table["risk_lower"] <= truth) & (truth <= table["risk_upper"])).mean() > 0.85


def test_it_is_calibrated_at_windows_that_it_was_not_fitted_for():
    settings = {"design": "traits", "trait": "crossing"}
    model = dp.fit("ensemble", dp.simulate_cohort(n=2000, **settings).cohort, window=3)
    drawn = dp.simulate_cohort(n=1000, seed=1, **settings)
    surgery = drawn.cohort.patients["surgery"].to_numpy()
    for window in (0.5, 1, 6):
        risk = model.predict(drawn.cohort, 0, window=window).set_index("id")["risk"]
        errors = (risk - drawn.true_risk(0, window)).groupby(surgery, observed=True).mean()
        assert errors.abs().max() < 0.05
