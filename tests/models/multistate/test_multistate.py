"""The multi-state model against the matrix exponential, known truth, R and its own twins."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

import dynpred_core as dp
from dynpred_core.numerics.reference_hazard import ReferenceHazard
from tests import reference
from tests.models.multistate.chains import (
    RATES,
    STATES,
    cohort_of,
    generator,
    markov_tables,
    probes,
)

IN_EACH_STATE = probes([], [(0.4, "fall")], [(0.2, "fall"), (1.0, "infection")])
ILLNESS_DEATH = np.array([[0.25, 0.06], [0, 0.4]])


@pytest.fixture(scope="module")
def small():
    cohort = cohort_of(*markov_tables(200))
    return cohort, dp.fit("multistate", cohort)


@pytest.fixture(scope="module")
def rotterdam():
    cohort = dp.example("rotterdam")
    return cohort, dp.fit("multistate", cohort)


def with_constant_hazards(model, rates):
    """The model with every effect at zero but the latest event's, and level reference hazards."""
    coefficients = np.zeros_like(model.prior_sd)
    model.structure.split(coefficients)[2][:, 0] = np.log(rates[1:] / rates[0]).T
    ends = np.array([0.0, 1.0])
    level = [
        ReferenceHazard(ends, ends[None] * r, ends) for r in rates[0] * model.design.time_scale
    ]
    return replace(model, parameters=coefficients.ravel(), references=tuple(level))


def chances(model, cohort, landmark, time):
    return model.states(cohort, landmark, [time])["probability"].to_numpy().reshape(len(cohort), -1)


@pytest.mark.parametrize("ahead", [0.05, 1, 5.5])
def test_constant_hazards_give_the_matrix_exponential(small, ahead):
    model = with_constant_hazards(small[1], RATES)
    assert model.design.states == tuple(STATES)
    expected = expm(generator(RATES) * ahead)[:3]
    assert chances(model, IN_EACH_STATE, 1, 1 + ahead) == pytest.approx(expected, abs=1.5e-3)


@pytest.mark.parametrize("pace", [1, 30])
def test_constant_hazards_give_the_exact_events(small, pace):
    """Even where a step of the grid holds several events."""
    rates = RATES * [pace, pace, 1, 1]
    table = with_constant_hazards(small[1], rates).expected_events(IN_EACH_STATE, 1, [4])
    living = generator(rates)[:3, :3]
    time_in_state = np.linalg.solve(living, expm(3 * living) - np.eye(3))
    assert table["expected"].to_numpy() == pytest.approx(
        (time_in_state @ rates[:, :2]).ravel(), 5e-3
    )
    without_falls = living - np.outer(rates[:, 0], [0, 1, 0])
    first_fall = np.linalg.solve(without_falls, expm(3 * without_falls) - np.eye(3)) @ rates[:, 0]
    assert table["chance"][::2].to_numpy() == pytest.approx(first_fall, abs=5e-3)


def test_a_fit_finds_constant_hazards_through_late_entry_and_sampling():
    patients, events = markov_tables(16_000, ILLNESS_DEATH)
    random = np.random.default_rng(1)
    patients["entry"] = random.uniform(-1, 2, len(patients)).clip(0)
    patients["sampling_weight"] = np.where(patients["status"] > 0, 1, 3)
    sampled = random.random(len(patients)) * patients["sampling_weight"] < 1
    patients = patients[sampled & (patients["entry"] < patients["time"])]
    model = dp.fit("multistate", cohort_of(patients, events))
    found = chances(model, probes([], [(0.4, "fall")]), 1, 4)
    assert found == pytest.approx(expm(3 * generator(ILLNESS_DEATH))[:2], abs=0.025)


def test_the_time_since_the_event_counts():
    random, n = np.random.default_rng(2), 5000
    fall, end = random.exponential(2, n), random.uniform(3, 8, n)
    death = fall + 3 * random.weibull(0.6, n)
    patients = pd.DataFrame({"id": range(n), "time": np.minimum(death, end), "status": death < end})
    events = pd.DataFrame({"id": range(n), "time": fall, "type": "fall"})[fall < end]
    model = dp.fit("multistate", cohort_of(patients.astype({"status": int}), events))
    since = np.array([0.0, 0.5, 2.5])
    risk = model.predict(probes(*([(3 - each, "fall")] for each in since)), 3, [4])["risk"]
    truth = 1 - np.exp((since / 3) ** 0.6 - ((since + 1) / 3) ** 0.6)
    assert risk.to_numpy() == pytest.approx(truth, abs=0.035)


def test_a_marker_counts_for_what_it_says_of_the_future():
    """It flips at random, so a model that held it still would overstate the gap."""
    random, n, step = np.random.default_rng(3), 1500, 0.25
    high = (random.integers(0, 2, (n, 1)) + np.cumsum(random.random((n, 24)) < 0.2, axis=1)) % 2
    falls = random.random(high.shape) < 1 - np.exp(-step * np.where(high, 0.6, 0.05))
    ids, when = np.arange(n), step * (falls.argmax(1) + random.random(n))
    visits = pd.DataFrame({"id": ids.repeat(24), "time": np.tile(np.arange(24) * step, n)})
    events = pd.DataFrame({"id": ids, "time": when, "type": "fall"})[falls.any(1)]
    patients = pd.DataFrame({"id": ids, "time": 6.0, "status": 0})
    cohort = cohort_of(patients, events, visits.assign(high=high.ravel()))
    model = dp.fit("multistate", cohort, features=["value"])
    chance = model.expected_events(cohort, 1, [4])["chance"].to_numpy()
    spared = np.diag(np.exp(-step * np.array([0.05, 0.6]))) @ [[0.8, 0.2], [0.2, 0.8]]
    truth = 1 - np.linalg.matrix_power(spared, 12).sum(1)
    well = ~falls[:, :4].any(1)
    assert [chance[well & (high[:, 4] == x)].mean() for x in (0, 1)] == pytest.approx(
        truth, abs=0.04
    )
    assert (chance[~well] == 0).all()


def test_mean_states_match_aalen_johansen_on_rotterdam(rotterdam):
    cohort, model = rotterdam
    for landmark, state, count, time, *expected in reference.expected("states_rotterdam")["rows"]:
        now = model.states(cohort, landmark, [landmark])
        group = cohort.subset(now["id"][(now["state"] == state) & (now["probability"] == 1)])
        assert len(group) == count
        assert chances(model, group, landmark, time).mean(0) == pytest.approx(expected, abs=0.025)


def test_states_sum_to_one_and_hold_the_risks_within_their_bands(small):
    cohort, model = small
    banded, few = model.bootstrap(cohort, 20), cohort.subset(cohort.ids[cohort.time > 2][:9])
    table = banded.states(few, 2, [2, 3, 5])
    assert list(table) == ["id", "time", "state", "probability", "lower", "upper"]
    assert table.groupby(["id", "time"])["probability"].sum().to_numpy() == pytest.approx(1)
    assert table["probability"].between(table["lower"], table["upper"]).all()
    risks = banded.predict(few, 2, [2, 3, 5])[["risk_1", "lower_1", "upper_1"]].to_numpy()
    assert table[table["state"] == "death"].iloc[:, 3:].to_numpy() == pytest.approx(risks)
    assert banded.states(cohort.where(cohort.time < 2), 2, [3]).empty


@pytest.mark.parametrize("example", ["small", "rotterdam"])
def test_twins_agree_with_the_states_and_the_events(request, example):
    cohort, model = request.getfixturevalue(example)
    now = model.states(cohort, 1.5, [1.5]).query("probability == 1")
    few, times = cohort.subset(now.drop_duplicates("state")["id"]), [1.5, 2, 5]
    twins = model.simulate(few, 1.5, times, draws=8000, seed=1)
    groups = twins.groupby(["id", "time"])
    for row in model.states(few, 1.5, times).itertuples():
        share = (groups.get_group((row.id, row.time))["state"] == row.state).mean()
        assert share == pytest.approx(row.probability, abs=0.02)
    for row in model.expected_events(few, 1.5, times).itertuples():
        counts = groups.get_group((row.id, row.time))[f"events_{row.type}"]
        assert (counts > 0).mean() == pytest.approx(row.chance, abs=0.02)
        assert counts.mean() == pytest.approx(row.expected, abs=0.04)
    assert twins["events"].equals(twins.filter(like="events_").sum(axis=1))


def test_a_rare_move_is_named_and_a_type_seen_only_before_entry_never_comes():
    patients, events = markov_tables(300, np.array([[0.25, 0.004], [0, 0.4]]))
    earlier = pd.DataFrame({"id": range(40), "time": -1.0, "type": "surgery"})
    cohort = cohort_of(patients, pd.concat([events, earlier]))
    model = dp.fit("multistate", cohort)
    assert any("Seldom seen" in note and "no event → death" in note for note in model.notes)
    assert 0 < model.predict(probes([]), 0, [0.3])["risk"].item() < 0.02
    assert not model.expected_events(cohort, 0, [3]).query("type == 'surgery'")["chance"].any()


def test_too_many_types_are_refused_with_the_way_to_choose():
    patients, events = markov_tables(100)
    cohort = cohort_of(patients, events.assign(type=np.resize([*"abcdef"], len(events))))
    with pytest.raises(dp.DataError, match=r"at most 5 types.*event_type=\['a', 'b'\]"):
        dp.fit("multistate", cohort)
    assert dp.fit("multistate", cohort, event_type="b").design.states[1:3] == ("b", "death")
    with pytest.raises(dp.DataError, match="Two of its states would be named 'death'"):
        dp.fit("multistate", cohort_of(patients, events.assign(type="death")))


def test_other_kinds_say_where_to_turn(small):
    model = dp.fit("cox", small[0])
    for ask in (model.states, model.expected_events):
        with pytest.raises(dp.DataError, match="multistate"):
            ask(small[0], 0, [1])
