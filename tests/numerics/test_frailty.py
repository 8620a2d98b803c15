import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from dynpred_core.numerics.cox import RiskSets
from dynpred_core.numerics.frailty import FrailtyCox

PATIENTS, RIDGE = 12, np.array([0.5, 2.0])


class Spells:
    """Overlapping spells with ties and strata, and their likelihood written out densely."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.patient = random.integers(0, PATIENTS, 40)
        self.x, self.event = random.normal(size=(40, 2)), random.random(40) < 0.5
        self.entry, self.stratum = random.integers(0, 3, 40) * 1.0, random.integers(0, 2, 40)
        self.exit = self.entry + random.integers(1, 5, 40)

    def solver(self, rows=slice(None), patient=None):
        patient = self.patient if patient is None else patient
        sets = RiskSets(self.exit[rows], self.event[rows], self.entry[rows], self.stratum[rows])
        count = max(PATIENTS, patient.max() + 1)
        return FrailtyCox(sets, sparse.csr_array(self.x[rows]), patient, count, RIDGE, np.eye(2))

    def dense(self, estimate):
        design = np.hstack([self.x, np.eye(PATIENTS)[self.patient]])
        value, gradient, information = 0, 0, 0
        for row in np.flatnonzero(self.event):
            followed = (self.entry < self.exit[row]) & (self.exit >= self.exit[row])
            risk = np.exp(design @ estimate) * followed * (self.stratum == self.stratum[row])
            centred = design - risk @ design / risk.sum()
            value += np.log(risk[row] / risk.sum())
            gradient += centred[row]
            information += (centred.T * risk) @ centred / risk.sum()
        return value, gradient, information


@given(st.integers(0, 1000), st.floats(0.05, 10))
def test_the_fit_matches_dense_algebra(seed, variance):
    spells = Spells(seed)
    solver = spells.solver()
    fit = solver.fit(np.ones(PATIENTS), variance, np.zeros(2 + PATIENTS))
    value, gradient, information = spells.dense(fit.estimate)
    penalty = np.append(RIDGE, np.full(PATIENTS, 1 / variance))
    np.testing.assert_allclose(gradient, penalty * fit.estimate, atol=1e-6)
    information += np.diag(penalty)
    covariance = solver.uncertainty(fit)[0]
    np.testing.assert_allclose(covariance, np.linalg.inv(information)[:2, :2], atol=1e-7)
    cost = fit.estimate[2:] ** 2 / variance + np.log(variance * np.diag(information)[2:])
    assert solver.laplace(fit) == pytest.approx(value - cost.sum() / 2)


def test_influence_is_the_slope_by_each_patients_weight():
    solver, weights = Spells(1).solver(), np.linspace(0.5, 2, PATIENTS)
    fit = solver.fit(weights, 0.7, np.zeros(2 + PATIENTS))
    up, down = (
        np.array([solver.fit(each, 0.7, fit.estimate).estimate[:2] for each in weights + nudges])
        for nudges in (0.01 * np.eye(PATIENTS), -0.01 * np.eye(PATIENTS))
    )
    np.testing.assert_allclose(solver.uncertainty(fit)[1], (up - down) / 0.02, atol=1e-4)


def test_weights_repeat_or_drop_a_patient():
    spells = Spells(2)
    weights = np.append([2, 0], np.ones(PATIENTS - 2))
    kept, copied = np.flatnonzero(spells.patient != 1), np.flatnonzero(spells.patient == 0)
    patient = np.append(spells.patient[kept], np.full(len(copied), PATIENTS))
    weighted, repeated = spells.solver(), spells.solver(np.append(kept, copied), patient)
    one = weighted.fit(weights, 1, np.zeros(2 + PATIENTS))
    other = repeated.fit(np.ones(PATIENTS + 1), 1, np.zeros(3 + PATIENTS))
    np.testing.assert_allclose(one.estimate, other.estimate[:-1], atol=1e-7)
    assert weighted.laplace(one) == pytest.approx(repeated.laplace(other))
