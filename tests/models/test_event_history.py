"""Event types, and what came before entry."""

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp


def censored(time, **columns):
    return pd.DataFrame(
        {"id": range(len(time)), "time": time.clip(max=5), "status": 1 * (time < 5), **columns}
    )


@pytest.fixture(scope="module")
def opposite():
    """Flares mark the frail, check-ups the robust, and everyone has one operation."""
    random, n = np.random.default_rng(0), 500
    frailty = random.normal(size=n)
    patients = censored(random.exponential(5 * np.exp(-frailty)))
    tables = [pd.DataFrame({"id": range(n), "time": random.uniform(0, 2, n), "type": "operation"})]
    for name, sign in (("flare", 1), ("admission", 1), ("check-up", -0.5)):
        times = random.exponential(np.exp(-sign * frailty)[:, None], (n, 12)).cumsum(1)
        tables.append(
            pd.DataFrame({"id": np.repeat(range(n), 12), "time": times.ravel(), "type": name})
        )
    return dp.Cohort.from_tables(patients, None, pd.concat(tables))


def test_each_type_moves_the_risk_its_own_way(opposite):
    patients = pd.DataFrame({"id": ["none", "flare", "check-up"], "time": 2, "status": 0})
    events = pd.DataFrame({"id": ["flare", "check-up"] * 2, "time": [1, 1, 1.5, 1.5]})
    new = dp.Cohort.from_tables(patients, None, events.assign(type=events["id"]))
    none, flare, checked = dp.fit("landmark", opposite).predict(new, 2, window=1)["risk"]
    assert checked < none < flare / 1.3


def test_a_model_of_repeat_events_pools_only_what_repeats_and_means_the_same(opposite):
    model = dp.fit("jfm", opposite)
    assert set(model.design.event_types) == {"flare", "admission"}
    assert "Left out operation" in " ".join(model.notes)
    assert "Left out check-up" in " ".join(model.notes)
    asked = dp.fit("jfm", opposite, event_type=["flare", "check-up"])
    assert set(asked.design.event_types) == {"flare", "check-up"}
    with pytest.raises(dp.DataError, match="events that repeat"):
        dp.fit("jfm", dp.example("rotterdam"))


@pytest.mark.parametrize("kind", ["cox", "landmark", "copula", "joint", "backward", "jfm"])
def test_an_event_before_entry_is_history(kind):
    random, n = np.random.default_rng(1), 1000
    earlier = random.random(n) < 0.3
    patients = censored(random.exponential(1 / np.where(earlier, 0.4, 0.1)))
    visits = pd.DataFrame(
        {"id": np.repeat(range(n), 2), "time": [0, 1] * n, "m": random.normal(size=2 * n)}
    )
    past = pd.DataFrame({"id": np.flatnonzero(earlier), "time": -2.0, "type": "heart failure"})
    falls = pd.DataFrame(
        {"id": np.repeat(range(n), 3), "time": random.uniform(0, 5, 3 * n), "type": "fall"}
    )
    cohort = dp.Cohort.from_tables(patients, visits, pd.concat([past, falls]))
    risk = dp.fit(kind, cohort).predict(cohort, 0, window=1.5)["risk"]
    assert risk.groupby(earlier).mean().tolist() == pytest.approx(
        -np.expm1([-0.15, -0.6]), abs=0.05
    )


@pytest.mark.parametrize("kind", ["cox", "landmark"])
def test_an_old_value_counts_for_less_than_a_fresh_one(kind):
    random, n = np.random.default_rng(2), 1500
    level, old = random.normal(size=n), random.random(n) < 0.5
    measured = np.where(old, random.normal(size=n), level)
    visits = pd.DataFrame({"id": range(n), "time": -4.0 * old, "m": measured})
    cohort = dp.Cohort.from_tables(censored(random.exponential(4 * np.exp(-level))), visits)
    risk = dp.fit(kind, cohort).predict(cohort, 0, window=1.5)["risk"]
    assert risk[old].std() < 0.25 * risk[~old].std()


def test_the_grid_follows_a_hazard_that_falls_steeply():
    """Most of the hazard is spent within months, and a relapse triples what is left."""
    random, n, grid = np.random.default_rng(3), 6000, np.linspace(0, 10, 10_001)
    cumulative = 0.7 * -np.expm1(-grid / 0.15) + 0.05 * grid
    relapse = np.where(random.random(n) < 0.4, random.exponential(0.2, n), np.inf)
    allowed, spent = random.exponential(size=n), np.interp(relapse, grid, cumulative)
    death = np.interp(allowed - np.maximum(allowed - spent, 0) * 2 / 3, cumulative, grid)
    events = pd.DataFrame({"id": range(n), "time": relapse})[relapse < death]
    cohort = dp.Cohort.from_tables(censored(death), None, events)
    model = dp.fit("landmark", cohort, window=3)
    for landmark in (0.07, 0.2, 0.45):
        risk = model.predict(cohort, landmark, window=3).set_index("id")["risk"]
        for relapsed in (True, False):
            group = risk.index[(relapse[risk.index] <= landmark) == relapsed]
            assert risk[group].mean() == pytest.approx(
                (death[group] < landmark + 3).mean(), abs=0.05
            )
