import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.export import excel_bytes
from dynpred_core.review import twin_answers as answers
from dynpred_core.review.case import Case
from dynpred_core.review.twin_cohort import synthetic_cohort, workbook
from dynpred_core.review.twin_wording import chance_in_words, provenance, time_in_words
from dynpred_core.review.twins import Change, TwinMaker, Twins, simulate_twins


@pytest.fixture(scope="module")
def backward(pbc):
    return dp.fit("backward", pbc, markers=["bili"]).bootstrap(pbc, 60)


@pytest.fixture(scope="module")
def frailty(hf_action):
    return dp.fit("jfm", hf_action).bootstrap(hf_action, 60)


@pytest.fixture(scope="module")
def case(pbc):
    return Case.of(pbc, 2)


def test_a_path_stops_where_its_event_falls():
    values = {"m": np.array([[1.0, 3, 5], [1, 3, 5]])}
    twins = Twins(np.array([0.0, 1, 2]), np.array([1.5, 2]), np.array([1, 0]), values, None)
    times, reached = twins.paths("m")
    assert times.tolist() == [[0, 1, 1.5], [0, 1, 2]]
    assert reached.tolist() == [[1, 3, 4], [1, 3, 5]]
    assert twins.event_free.tolist() == [[True, True, False], [True, True, True]]


@pytest.mark.parametrize("kind", ["backward", "joint"])
def test_the_fan_and_the_chance_of_a_measurement_are_the_models_forecast(pbc, case, kind):
    model = dp.fit(kind, pbc, markers=["bili"])
    maker = TwinMaker(model)
    fan = simulate_twins(maker, case, 3, 6, draws=20_000, steps=2).fan("bili")
    forecast = model.forecast(case.alone(), 3, fan["time"])[["median", "lower", "upper"]]
    assert fan[["median", "lower_95", "upper_95"]].to_numpy() == pytest.approx(forecast, rel=0.05)
    median, _, upper = forecast.iloc[-1]
    for level, above, chance in ((median, False, 0.5), (upper, True, 0.025)):
        found = answers.chance_measured(maker, case, 3, 6, "bili", level, above)
        assert found.estimate == pytest.approx(chance, rel=0.15, abs=0.005)

    # Lent to its own twins, the paths go with their endings as they did.
    own, lent = (
        simulate_twins(TwinMaker(model, each), case, 3, 6, draws=6000, steps=2)
        for each in (None, model)
    )
    for ending in (0, 1):
        first, second = (
            np.log(each.markers["bili"][each.status == ending, 1]) for each in (own, lent)
        )
        assert second.mean() == pytest.approx(first.mean(), abs=0.05)
        assert second.std() == pytest.approx(first.std(), abs=0.05)


def test_a_model_without_paths_borrows_them_and_says_so(pbc, backward, case):
    cox = dp.fit("cox", pbc, markers=["bili"]).bootstrap(pbc, 40)
    maker = TwinMaker(cox, backward)
    twins, risk = simulate_twins(maker, case, 3, 6), answers.chance_of_event(cox, case, 3, 6)
    assert (twins.status > 0).mean() == pytest.approx(risk.estimate, abs=0.035)
    assert maker.replicates == 40
    assert "drawn from the backward model" in provenance(maker)
    changed = simulate_twins(maker, case, 3, 6, change=Change("sex", "male", 4.5))
    moved = changed.markers["bili"] != twins.markers["bili"]
    assert (moved == (twins.times >= 4.5)).all()


def test_the_median_is_where_the_risk_is_a_half(pbc, backward):
    case = Case.of(pbc, 4)
    median = answers.median_event_free(backward, case, 3)
    chances = [
        answers.chance_of_event(backward, case, 3, 3 + time)
        for time in (median.estimate, median.lower, median.upper)
    ]
    assert [chances[0].estimate, chances[1].upper, chances[2].lower] == pytest.approx(
        [0.5] * 3, abs=0.005
    )


def test_a_median_beyond_reach_is_said_to_be():
    found = time_in_words(answers.Answer(np.inf, 4.26, np.inf), 9.0, "years")
    assert found == ("over 9 years", "95% interval: 4.3 years to over 9 years")
    assert "No interval yet" in chance_in_words(answers.Answer(0.2))[1]


def test_passing_a_level_matches_each_replicate_simulated_alone(backward, case):
    found = answers.chance_of_passing(TwinMaker(backward), case, 3, 6, "bili", 3.0, True)
    chances = []
    for parameters in backward.replicates:
        alone = TwinMaker(replace(backward, parameters=parameters, replicates=None))
        twins = simulate_twins(alone, case, 3, 6, False, draws=2000, steps=answers.PATH_STEPS)
        chances.append((twins.paths("bili")[1].max(1) >= 3).mean())
    assert found.estimate == pytest.approx(np.mean(chances), abs=0.02)
    width = np.diff(np.quantile(chances, [0.025, 0.975])).item()
    assert found.upper - found.lower == pytest.approx(width, rel=0.3)


@given(st.floats(0.02, 0.1), st.integers(0, 100))
def test_intervals_hold_the_fits_spread_and_not_the_simulations(spread, seed):
    random = np.random.default_rng(seed)
    truths = random.normal(0.5, spread, 200)
    found = answers._mean_of((random.random((150, 200)) < truths).ravel() * 1.0, 200)
    assert 0.6 < (found.upper - found.lower) / (3.92 * truths.std()) < 1.6


def test_repeat_events_are_counted_and_placed(hf_action, frailty):
    case = Case.of(hf_action, 3)
    found = answers.expected_events(frailty, case, 1, 3)
    twins = simulate_twins(TwinMaker(frailty), case, 1, 3)
    assert found.lower < found.estimate < found.upper
    assert twins.events[:, -1].mean() == pytest.approx(found.estimate, rel=0.08)
    draw, time = twins.event_times(np.random.default_rng(0))
    assert (np.bincount(draw, minlength=len(twins.end)) == twins.events[:, -1]).all()
    assert ((time > 1) & (time <= twins.end[draw])).all()
    assert answers.count_shares(twins).sum(axis=1).to_numpy() == pytest.approx(1)


def test_questions_that_cannot_be_answered_say_why(backward, case):
    with pytest.raises(dp.DataError, match="no path for 'albumin'"):
        answers.chance_of_passing(TwinMaker(backward), case, 3, 6, "albumin", 3, False)
    with pytest.raises(dp.DataError, match="does not simulate repeat events"):
        answers.expected_events(backward, case, 3, 6)
    with pytest.raises(dp.RangeError, match="cannot look ahead"):
        answers.median_event_free(backward, case, 20)


def test_a_synthetic_cohort_resembles_the_real_one_and_copies_nobody(pbc, backward):
    made = synthetic_cohort(TwinMaker(backward), pbc, 1500, seed=1)
    assert made.description.simulated
    assert not made.patients["age"].isin(pbc.patients["age"]).mean() > 0.05
    assert made.patients["age"].mean() == pytest.approx(pbc.patients["age"].mean(), abs=1)
    assert ((made.status > 0) & (made.time <= 4)).mean() == pytest.approx(0.27, abs=0.04)
    first = [each.visits.query("time == 0")["bili"].median() for each in (made, pbc)]
    assert first[0] == pytest.approx(first[1], rel=0.3)


def test_a_synthetic_workbook_says_what_it_is(hf_action, frailty):
    made = synthetic_cohort(TwinMaker(frailty), hf_action, 50)
    sheets = pd.read_excel(io.BytesIO(excel_bytes(workbook(made))), None, engine="calamine")
    assert list(sheets) == ["patients", "events", "levels"]
    assert sheets["patients"]["id"].str.startswith("synthetic-").all()
    assert set(sheets["patients"]["status"]) == {"censored", "death"}


def test_a_synthetic_cohort_enters_when_the_real_one_does_and_resembles_its_population(pbc):
    patients = pbc.patients[["id", "status", "sex"]].assign(entry=60.0, time=60 + pbc.time)
    weight = np.where(patients["sex"] == "male", 8.0, 1.0)
    like = dp.Cohort.from_tables(patients.assign(sampling_weight=weight))
    made = synthetic_cohort(TwinMaker(dp.fit("cox", like)), like, 2000)
    assert set(made.follow_up.entry) == {60} and made.time.min() > 60
    men = np.average(patients["sex"] == "male", weights=weight)
    assert (made.patients["sex"] == "male").mean() == pytest.approx(men, abs=0.04)
