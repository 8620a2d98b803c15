"""Markers that wander: the filter against dense algebra, and the models against known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import dynpred_core as dp
from dynpred_core.models.kinds.joint.structure import GivenMarkers, Patients
from dynpred_core.models.parts.serial import Serial, Wander
from dynpred_core.numerics.mixed import MixedModel
from dynpred_core.numerics.serial import Process
from tests.models import cohorts

KINDS = ("joint", "backward")
NO_JUMPS = 1e12  # as a marker's variance, beside which no move is large


def kernel(process, first, second):
    return np.exp(-np.abs(first[:, None] - second)[..., None] / process.ranges) @ process.variances


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.integers(1, 2))
def test_the_filter_equals_dense_algebra(seed, size):
    random = np.random.default_rng(seed)
    process = Process(random.dirichlet(np.ones(size + 1) * 2)[:size], random.uniform(0.02, 2, size))
    counts = np.append(random.integers(1, 9, 2), [0, 1])
    owner = np.arange(4).repeat(counts)
    time = np.concatenate([np.sort(random.random(count).round(1)) for count in counts])  # with ties
    table = (owner, time, np.vander(time, 2, True), random.normal(size=len(time)))
    serial = Serial((Wander(0, process, NO_JUMPS, 1.0),))
    mixed = MixedModel(np.array([[[0.3, -1.0]]]), np.log([0.8]), random.normal(0, 0.5, 3))
    densities = mixed.posterior(serial.sums(4, [table])).log_density
    for patient in range(4):
        _, when, design, value = (each[owner == patient] for each in table)
        spread = kernel(process, when, when) + process.noise * np.eye(len(when))
        if len(when):
            whole = 0.8**2 * spread + design @ mixed.root @ mixed.root.T @ design.T
            wanted = multivariate_normal.logpdf(value, design @ [0.3, -1.0], whole)
            assert densities[patient] == pytest.approx(wanted, abs=1e-3)
        seen, later = when <= 0.55, np.array([0.55, 0.6, 0.9])
        cross = kernel(process, when[seen], later)
        gain = np.linalg.solve(spread[np.ix_(seen, seen)], cross).T
        state = serial.filters([table])[0].state(np.array([[patient]]), np.array([[0.55]]))
        assert state.at(later[None]).mean[0, :, -1] == pytest.approx(gain @ value[seen], abs=1e-4)
        wanted = kernel(process, later, later) - gain @ cross
        assert state.covariance(later[None], later[None])[0] == pytest.approx(wanted, abs=1e-4)
    drawn = state.draw(later[None, ::-1], (20_000,), random)[:, 0, ::-1]
    assert np.cov(drawn.T) == pytest.approx(wanted, abs=0.04)


@pytest.fixture(scope="module")
def hourly():
    return cohorts.fluctuating(400, 1, every=6)


@pytest.fixture(scope="module", params=KINDS)
def on_hourly(request, hourly):
    return dp.fit(request.param, hourly)


@pytest.fixture(scope="module", params=KINDS)
def on_pbc(request, pbc):
    return dp.fit(request.param, pbc, markers=["bili"], covariates=["age"])


def test_the_fit_finds_how_far_and_for_how_long_a_marker_strays(on_hourly):
    estimate = on_hourly.summary().set_index("term")["estimate"]
    assert estimate["deviation sd"] == pytest.approx(0.7 * 12, rel=0.12)
    assert estimate["residual sd"] == pytest.approx(0.3 * 12, rel=0.2)
    assert "brief deviation sd" not in estimate
    residuals = on_hourly.fitted_markers(cohorts.fluctuating(60, 3, every=6))["residual"]
    assert residuals.std() == pytest.approx(1, abs=0.15)


def test_risks_are_calibrated_on_a_marker_that_fluctuates(on_hourly):
    test = cohorts.fluctuating(2500, 2, every=6)
    found = on_hourly.predict(test, 24, window=48)
    rows = test.rows_of(found["id"])
    score = dp.score(test.time[rows], test.status[rows], found["risk"], 72)
    assert 0.8 < score.oe_ratio < 1.25
    assert 0.7 < score.calibration_slope < 1.4  # so few patients leave it an sd of 0.15


def test_the_forecast_starts_where_the_patient_is(on_pbc, pbc):
    """Bilirubin went from about 1 to 4.3, and then to 10.5."""
    alone = pbc.subset([39])
    now, soon = on_pbc.forecast(alone, 6.2, window=[0, 0.5]).itertuples()
    assert 8 < now.median < 14
    assert soon.lower < 10.5 < soon.upper


def test_a_jump_is_believed_more_than_a_small_move(on_pbc):
    def believed(last):
        patients = pd.DataFrame({"id": [1], "time": 4.0, "status": 0, "age": 50})
        visits = pd.DataFrame({"id": 1, "time": [0, 1, 2, 2.5, 3], "bili": [1, 1, 1, 1, last]})
        cohort = dp.Cohort.from_tables(patients, visits)
        return np.log(on_pbc.forecast(cohort, 3, [3])["median"].item())

    small = (believed(1.2) - believed(1)) / np.log(1.2)
    assert small + 0.15 < believed(10) / np.log(10) < 1.02


def test_joint_risks_match_simulating_the_whole_deviation(pbc):
    """Three windows and an averaged rest stand for a path that is drawn here on a fine grid."""
    model = dp.fit("joint", pbc.censor([2]), markers=["bili"], covariates=[])
    structure, random = model.structure, np.random.default_rng(0)
    for patient, landmark in ((2, 1.0), (39, 6.2), (7, 3.0)):
        alone = pbc.subset([patient])
        histories = model.design.histories(alone, np.array([0]), np.array([landmark]))
        patients = Patients.of(structure, histories, ahead=False)
        given = GivenMarkers(structure, model.parameters, patients)
        edges = np.append(
            np.linspace(0, landmark, 50)[:-1], np.linspace(landmark, landmark + 4, 81)
        )
        edges /= model.design.time_scale
        time, now = (edges[1:] + edges[:-1])[None] / 2, histories.landmark[:, None]
        z = np.insert(
            random.standard_normal((20_000, structure.dimension)), structure.dimension, 1, 1
        )
        trend = z @ (structure.trajectory.basis(time[0]) @ given.paths[0]).T
        level, unknown = given.levels(time)
        on_trend, off_trend = given.blocks["links"].item(), given.blocks["deviations"].item()
        log_hazard = on_trend * trend + off_trend * (z @ level[0, 0].T - trend)
        log_hazard[:, :49] += off_trend**2 * unknown[0, 0, :49] / 2
        state = patients.deviations.filters[0].state(np.array([[0]]), now + 1e-9)
        log_hazard[:, 49:] += (
            off_trend * given.sds * state.draw(time[:, 49:], (20_000,), random)[:, 0]
        )
        steps = np.diff(structure.baselines[0].at(edges).cumulative(given.baselines[0]))
        survival = np.exp(-(steps * np.exp(log_hazard)).cumsum(1)).mean(0)
        found = model.predict(alone, landmark, window=[1, 4])["risk"].to_numpy()
        assert found == pytest.approx(1 - survival[[68, -1]] / survival[48], abs=0.01)


def test_twins_agree_with_the_forecast_and_the_curve(on_pbc, pbc):
    alone, times = pbc.subset([7]), [3, 3.5, 7]
    twins = on_pbc.simulate(alone, 3, times, draws=8000, seed=1)
    risk = on_pbc.predict(alone, 3, [7])["risk"].item()
    assert twins.query("time == 7")["bili"].isna().mean() == pytest.approx(risk, abs=0.015)
    for band in on_pbc.forecast(alone, 3, times).itertuples():
        values = twins.query("time == @band.time")["bili"].dropna()
        below = [(values < bound).mean() for bound in (band.lower, band.median, band.upper)]
        assert (np.abs(np.subtract(below, [0.025, 0.5, 0.975])) < [0.008, 0.02, 0.008]).all()


@pytest.mark.parametrize(
    ("kind", "published"),
    [
        ("joint", {"prior": False}),
        ("joint", {"trajectory": "linear"}),
        ("backward", {"time_effect": "linear"}),
    ],
)
def test_a_published_form_wanders_only_on_request(pbc, kind, published):
    def wanders(**options):
        model = dp.fit(
            kind, pbc.censor([2]), markers=["bili"], covariates=[], **published, **options
        )
        return "deviation sd" in set(model.summary()["term"])

    assert not wanders()
    assert wanders(serial="on")


@pytest.mark.parametrize("kind", KINDS)
def test_values_stay_within_what_a_marker_can_be(pbc, kind):
    visits = pbc.visits[["id", "time"]].assign(
        score=np.clip(8 * pbc.visits["albumin"].round(1), 20, 30), dose=pbc.visits["albumin"] - 1
    )
    cohort = dp.Cohort.from_tables(pbc.patients, visits.query("dose > 0"))
    for name, (lowest, highest) in {"score": (20, 30), "dose": (1e-6, np.inf)}.items():
        model = dp.fit(kind, cohort, markers=[name], covariates=[], transform="none")
        few = cohort.subset(cohort.ids[:30])
        values = model.simulate(few, 0, [0, 14], draws=200, seed=1, truncate=False)[name]
        ends = model.forecast(few, 0, [0, 14])[["lower", "upper"]].stack()
        assert values.between(lowest, highest).all()
        assert ends.between(lowest, highest).all()
        (marker,) = model.design.markers
        free = replace(model.design, markers=(replace(marker, possible=(-np.inf, np.inf)),))
        loose = replace(model, design=free).simulate(few, 0, [0, 14], 200, 1, truncate=False)
        assert not loose[name].between(lowest, highest).all()
