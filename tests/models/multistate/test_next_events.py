"""The events to expect, from every kind that counts them, with deaths and without."""

import io

import numpy as np
import pytest

import dynpred_core as dp
from tests.models.multistate.chains import cohort_of, markov_tables, probes

FALL, DEATH = 0.8, 0.3


@pytest.fixture(scope="module")
def no_deaths():
    return cohort_of(*markov_tables(400, np.full((2, 1), FALL)))


@pytest.mark.parametrize("kind", ["multistate", "jfm", "jhcm"])
def test_death_cuts_the_events_short(kind):
    model = dp.fit(kind, cohort_of(*markov_tables(700, np.tile([FALL, DEATH], (2, 1)))))
    table = model.expected_events(probes([], [(0.5, "fall")]), 1, [1, 4])
    assert list(table) == ["id", "time", "type", "chance", "expected"]
    assert not table.query("time == 1")[["chance", "expected"]].any(axis=None)
    later = table.query("time == 4")
    chance = FALL / (FALL + DEATH) * -np.expm1(-3 * (FALL + DEATH))
    assert later["chance"].to_numpy() == pytest.approx(chance, abs=0.05)
    assert later["expected"].to_numpy() == pytest.approx(FALL * -np.expm1(-3 * DEATH) / DEATH, 0.12)
    alone = model.expected_events(probes([(0.5, "fall")]), 1, [1, 4])
    assert alone["expected"].to_numpy() == pytest.approx(table["expected"][2:])


@pytest.mark.parametrize(
    ("kind", "options"), [("multistate", {}), ("jfm", {}), ("jfm", {"prior": False})]
)
def test_repeat_events_with_no_deaths_fit(no_deaths, kind, options):
    file = io.BytesIO()
    dp.save(dp.fit(kind, no_deaths, **options).bootstrap(no_deaths, 4), file)
    model, patient = dp.load(file), probes([(0.5, "fall")])
    found = model.expected_events(patient, 1, [3]).iloc[0]
    assert (found["chance"], found["expected"]) == pytest.approx((1 - np.exp(-1.6), 1.6), 0.08)
    assert not model.simulate(patient, 1, [3])["status"].any()
    with pytest.raises(dp.DataError, match="repeat events alone"):
        model.predict(patient, 1, [3])


def test_the_other_kinds_name_those_that_need_no_deaths(no_deaths):
    with pytest.raises(dp.FitError, match="multistate or jfm"):
        dp.fit("landmark", no_deaths)
