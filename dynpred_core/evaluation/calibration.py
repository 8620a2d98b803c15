"""Whether the risks are right on average, and at each level of risk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import chdtri, expit, log_expit, logit

from dynpred_core.arrays import Z95, Floats, weighted_quantile
from dynpred_core.evaluation.estimates import Estimate, NotEstimable
from dynpred_core.evaluation.outcomes import Outcomes
from dynpred_core.numerics.optimise import NoMaximum, maximise
from dynpred_core.numerics.prior import Prior
from dynpred_core.numerics.splines import natural_splines

GROUPS = 10
PATIENTS_A_GROUP = 10
CERTAIN = 1e-4  # nearer than this to 0 or 1, a risk's log odds would outweigh everyone else's
EVENTS_FOR_FIVE_KNOTS = 100
SPLINE_SD = 10.0  # a faint prior on the spline, for stretches of risk with no events
CURVE_POINTS = 50


def observed_to_expected(outcomes: Outcomes, risk: Floats) -> Estimate:
    observed, expected = outcomes.observed, outcomes.plain_mean(risk)
    if expected.value <= 0:
        raise NotEstimable("Every predicted risk is zero.")
    ratio = observed.value / expected.value
    influence = (observed.influence - ratio * expected.influence) / expected.value
    return Estimate(ratio, influence, outcomes.patients, "positive")


def calibration_slope(outcomes: Outcomes, risk: Floats) -> Estimate:
    """Of the outcome's log odds on the risk's. Below 1, the risks are too extreme."""
    odds = _log_odds(risk)
    known = outcomes.weight > 0
    of_cases, of_controls = odds[outcomes.case], odds[outcomes.control]
    if np.ptp(odds[known]) < 1e-9:
        raise NotEstimable("Everyone has the same predicted risk.")
    if of_cases.min() >= of_controls.max() or of_cases.max() <= of_controls.min():
        raise NotEstimable("The risks separate the outcomes completely.")
    spread = odds[known].std()
    design = np.column_stack([np.ones(len(odds)), (odds - odds[known].mean()) / spread])
    coefficients, influence = _logistic(outcomes, design, Prior.flat(2))
    return Estimate(float(coefficients[1] / spread), influence[1] / spread, outcomes.patients)


def calibration_groups(outcomes: Outcomes, risk: Floats) -> pd.DataFrame:
    """Observed against predicted risk by tenths; by fewer groups below 100 patients."""
    count = int(np.clip(outcomes.patients // PATIENTS_A_GROUP, 1, GROUPS))
    group = np.searchsorted(
        weighted_quantile(risk, outcomes.share, np.arange(1, count) / count), risk
    )
    rows = []
    for number, label in enumerate(np.unique(group), start=1):
        part = outcomes.where(group == label)
        known = part.reach_horizon
        observed = (part.observed.value, *part.observed.interval) if known else (np.nan,) * 3
        rows.append((number, part.patients, part.share @ risk[group == label], *observed))
    columns = ["group", "patients", "predicted", "observed", "lower", "upper"]
    return pd.DataFrame(rows, columns=columns)


@dataclass(frozen=True, eq=False)
class SmoothCalibration:
    """A logistic regression of the outcome on a natural spline of the risk's log odds."""

    outcomes: Outcomes
    risk: Floats
    knots: Floats

    @classmethod
    def of(cls, outcomes: Outcomes, risk: Floats) -> Self:
        many = outcomes.count(outcomes.case) >= EVENTS_FOR_FIVE_KNOTS
        levels = np.linspace(0.05, 0.95, 5) if many else np.array([0.1, 0.5, 0.9])
        knots = weighted_quantile(_log_odds(risk), outcomes.share, levels)
        return cls(outcomes, risk, knots[np.diff(knots, prepend=-np.inf) > 1e-3])

    def ici(self) -> Estimate:
        """The mean distance between the curve and the predicted risk."""
        (coefficients, influence), design = self._fit, self._design(self.risk)
        curve = expit(design @ coefficients)
        distance = self.outcomes.plain_mean(np.abs(curve - self.risk))
        slopes = (self.outcomes.share * np.sign(curve - self.risk) * curve * (1 - curve)) @ design
        # The data choose where the curve is above and below, so the interval must hold for any
        # such choice (Scheffé). Otherwise a perfectly calibrated model would rarely reach 0.
        critical_value = float(np.sqrt(chdtri(len(coefficients), 0.05)))
        whole = distance.influence + slopes @ influence
        return Estimate(distance.value, whole, distance.count, "distance", critical_value)

    def curve(self) -> pd.DataFrame:
        """Over the middle 96% of the risks, with a pointwise interval."""
        low, high = weighted_quantile(self.risk, self.outcomes.share, np.array([0.02, 0.98]))
        predicted = np.unique(np.linspace(low.round(3), high.round(3), CURVE_POINTS))
        (coefficients, influence), design = self._fit, self._design(predicted)
        odds = design @ coefficients
        margin = Z95 * np.sqrt((design @ (influence @ influence.T) * design).sum(1))
        band = {"observed": odds, "lower": odds - margin, "upper": odds + margin}
        return pd.DataFrame({"predicted": predicted} | {k: expit(v) for k, v in band.items()})

    @cached_property
    def _fit(self) -> tuple[Floats, Floats]:
        prior = Prior.joined(Prior.flat(1), Prior.normal(len(self.knots) - 1, SPLINE_SD))
        return _logistic(self.outcomes, self._design(self.risk), prior)

    def _design(self, risk: Floats) -> Floats:
        splines = [natural_splines(_log_odds(risk), self.knots)] if len(self.knots) > 1 else []
        return np.column_stack([np.ones(len(risk)), *splines])


def _log_odds(risk: Floats) -> Floats:
    return np.asarray(logit(np.clip(risk, CERTAIN, 1 - CERTAIN)))


def _logistic(outcomes: Outcomes, design: Floats, prior: Prior) -> tuple[Floats, Floats]:
    """Coefficients (p,) weighted for censoring, and the patients' influence on each (p, ·)."""
    weight, case = outcomes.weight * outcomes.patients, outcomes.case

    def likelihood(coefficients: Floats) -> tuple[Floats, Floats]:
        odds = design @ coefficients
        return log_expit(np.where(case, odds, -odds)), design * (case - expit(odds))[:, None]

    def information(coefficients: Floats) -> Floats:
        chance = expit(design @ coefficients)
        return np.asarray((design.T * (weight * chance * (1 - chance))) @ design)

    try:
        fit = maximise(
            likelihood, np.zeros(design.shape[1]), weight, prior, information=information
        )
    except NoMaximum:
        raise NotEstimable("The calibration model did not converge.") from None
    terms = fit.covariance @ likelihood(fit.parameters)[1].T * weight
    return fit.parameters, np.array([outcomes.influence(row) for row in terms])
