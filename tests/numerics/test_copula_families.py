import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import dblquad
from scipy.stats import kendalltau, multivariate_normal, norm, t

from dynpred_core.numerics.copulas.clayton import Clayton
from dynpred_core.numerics.copulas.frank import Frank
from dynpred_core.numerics.copulas.gaussian import Gaussian
from dynpred_core.numerics.copulas.gumbel import Gumbel
from dynpred_core.numerics.copulas.student import Student

every_family = pytest.mark.parametrize(
    "family", [Clayton(), Frank(), Gaussian(), Gumbel(), Student()], ids=lambda family: family.name
)
hazards = st.floats(-6, 2.5).map(np.exp)
frees = st.floats(-1.5, 1.5).map(np.float64)


def textbook(family, u, v, theta):
    if family.name == "Clayton":
        return (u**-theta + v**-theta - 1) ** (-1 / theta)
    if family.name == "Frank":
        return -np.log1p(np.expm1(-theta * u) * np.expm1(-theta * v) / np.expm1(-theta)) / theta
    if family.name == "Gumbel":
        return np.exp(-(((-np.log(u)) ** theta + (-np.log(v)) ** theta) ** (1 / theta)))
    if family.name == "Student's t":

        def density(y, x):
            distance = (x * x - 2 * theta * x * y + y * y) / (1 - theta**2)
            return (1 + distance / 4) ** -3 / (2 * np.pi * np.sqrt(1 - theta**2))

        return dblquad(density, -np.inf, t.ppf(u, 4), -np.inf, t.ppf(v, 4))[0]
    return multivariate_normal(cov=[[1, theta], [theta, 1]]).cdf(norm.ppf([u, v]))


@every_family
@pytest.mark.parametrize("free", [-0.7, 0.9])
def test_the_conditional_is_the_slope_of_the_textbook_copula(family, free):
    theta, u, v = family.link(np.float64(free)), 0.3, 0.55
    slope = (textbook(family, u + 1e-4, v, theta) - textbook(family, u - 1e-4, v, theta)) / 2e-4
    found = family.log_conditional(-np.log(u), -np.log(v), theta).value
    assert np.exp(found) == pytest.approx(slope, rel=1e-5)


@every_family
@given(hazards, hazards, frees)
def test_the_density_is_the_slope_of_the_conditional(family, a, b, free):
    theta = family.link(free)
    conditional = family.log_conditional(a, b, theta)
    expected = conditional.value + np.log(-conditional.slopes()[1]) + b
    assert family.log_density(a, b, theta).value == pytest.approx(expected, abs=1e-8)


@every_family
@pytest.mark.parametrize("name", ["log_conditional", "log_density"])
@given(hazards, hazards, frees)
def test_slopes_match_differences(family, name, a, b, free):
    def at(log_a, log_b, free):
        return getattr(family, name)(np.exp(log_a), np.exp(log_b), family.link(free))

    point = np.array([np.log(a), np.log(b), free])
    expected = [(at(*point + h).value - at(*point - h).value) / 2e-5 for h in np.eye(3) * 1e-5]
    found = np.multiply(at(*point).slopes(), [a, b, family.link_slope(free)])
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-7)


@every_family
@given(hazards, hazards, frees)
def test_the_inverse_undoes_the_conditional(family, a, level, free):
    theta = family.link(free)
    b = family.inverse_conditional(a, level, theta)
    assert family.log_conditional(a, b, theta).value == pytest.approx(-level, rel=1e-7)


@every_family
def test_kendalls_tau_matches_draws(family):
    a, level = np.random.default_rng(1).exponential(size=(2, 20_000))
    theta = family.link(np.float64(0.8))
    drawn = kendalltau(a, family.inverse_conditional(a, level, theta)).statistic
    assert family.kendall_tau(theta) == pytest.approx(drawn, abs=0.012)


@every_family
@pytest.mark.parametrize("free", [-12.0, 0.0, 5.0])
def test_extreme_arguments_stay_finite(family, free):
    a = np.array([0, 1e-30, 1, 800, 1e6])[:, None]
    theta = family.link(np.float64(free))
    for found in family.log_conditional(a, a.T, theta), family.log_density(a, a.T, theta):
        assert np.isfinite([found.value, *found.slopes()]).all()
    assert (family.inverse_conditional(a, a.T, theta) >= 0).all()


@given(hazards, hazards, frees)
def test_claytons_closed_form_is_the_textbook_copula(a, b, free):
    family, theta = Clayton(), np.exp(free)
    found = np.exp(family.log_given_survival(a, b, theta).value - a)
    assert found == pytest.approx(textbook(family, np.exp(-a), np.exp(-b), theta))
