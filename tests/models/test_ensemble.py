import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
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
    assert dp.fit("ensemble", cohort, members=["cox", "jfm"]).causes == {}
    with pytest.raises(dp.DataError, match="cannot predict one cause"):
        dp.fit("ensemble", cohort, members=["cox", "jfm"], cause=2)


@given(st.integers(0, 1000))
def test_no_other_weights_score_better(seed):
    random = np.random.default_rng(seed)
    truth = random.random(200)
    outcome, weight = (random.random(200) < truth) * 1.0, random.random(200)
    risks = truth + random.normal(size=(4, 200)) * random.random((4, 1))
    holdout = Holdout(None, None, None, None, outcome, weight, None, repeats=1.0)

    def loss(mix):
        natural_mean = holdout.brier(risks).min() / WEIGHT_SD**2 * ((mix - 0.25) ** 2).sum(-1)
        return holdout.brier(mix @ risks) * weight.sum() + natural_mean

    best = holdout.best_mix(risks)
    rivals = np.vstack([np.eye(4), 0.9 * best + 0.1 * random.dirichlet(np.ones(4), 200)])
    assert (best >= 0).all()
    assert loss(best) <= loss(rivals).min() + 1e-6


def test_bands_count_the_uncertainty_of_the_mix(cohort):
    model = dp.fit("ensemble", cohort, members=["cox", "landmark"], window=2)
    fixed = dp.fit("ensemble", cohort, members=["cox", "landmark"], window=2, mix=[1, 1])
    chosen, given = (each.bootstrap(cohort, 30).replicates[:, -2:] for each in (model, fixed))
    assert chosen.sum(1) == pytest.approx(1, abs=1e-5)
    assert chosen.std(0).min() > 0.02
    assert (given == 0.5).all()
