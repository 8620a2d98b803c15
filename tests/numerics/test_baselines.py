import numpy as np
import pytest
from scipy.integrate import quad

from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.splines import natural_splines

TIMES = np.array([0.03, 0.4, 0.77, 1.0, 1.6])


@pytest.fixture(params=["constant", "weibull", "piecewise", "spline"])
def fitted(request):
    random = np.random.default_rng(0)
    baseline = Baseline.for_events(request.param, random.random(90), np.ones(90))
    return baseline, random.normal(0, 0.4, baseline.size)


def test_the_cumulative_hazard_is_the_integral_of_the_hazard(fitted):
    baseline, parameters = fitted

    def hazard(time):
        return np.exp(baseline.at(np.array([time])).log_hazard(parameters))[0]

    integrals = [quad(hazard, 0, t, points=baseline.knots[baseline.knots < t])[0] for t in TIMES]
    assert baseline.at(TIMES).cumulative(parameters) == pytest.approx(integrals, rel=1e-6)


@pytest.mark.parametrize("name", ["log_hazard", "cumulative"])
def test_gradients_match_finite_differences(fitted, name):
    baseline, parameters = fitted
    at, steps = baseline.at(TIMES), np.eye(baseline.size) * 1e-6
    slopes = (getattr(at, name)(parameters + steps) - getattr(at, name)(parameters - steps)) / 2e-6
    assert getattr(at, f"{name}_gradient")(parameters) == pytest.approx(slopes.T, abs=1e-7)


def test_time_of_inverts_the_cumulative_hazard(fitted):
    baseline, parameters = fitted
    replicates = parameters + np.array([[0], [0.3]])
    found = baseline.time_of(replicates, baseline.at(TIMES).cumulative(replicates))
    assert found == pytest.approx(np.tile(TIMES, (2, 1)), abs=1e-4)


@pytest.mark.parametrize(
    ("times", "knot"),
    [
        (np.append(np.linspace(0.002, 0.01, 5), np.linspace(0.1, 1, 10)), 0.01),  # a burst
        (np.append(np.linspace(0.01, 0.3, 97), [0.4, 0.6, 0.9]), 0.3),  # a quiet tail
    ],
)
def test_a_spline_has_a_knot_where_its_events_thin_out(times, knot):
    knots = Baseline.for_events("spline", times, np.ones(len(times))).knots
    assert np.isclose(knots, knot).any()
    assert (np.diff(knots) > 0).all()


def test_natural_splines_run_straight_past_their_knots():
    knots, beyond = np.array([0, 0.3, 1.0]), np.array([1.0, 2, 3])
    assert natural_splines(knots, knots) == pytest.approx(np.eye(3)[:, 1:])
    rises = np.diff(natural_splines(beyond, knots), axis=0)
    assert rises == pytest.approx(natural_splines(beyond[1:], knots, derivative=1))
