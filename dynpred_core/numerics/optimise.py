"""Maximum likelihood from per-patient scores, with no starting values to tune."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.numerics.information import Covariates, differenced_information
from dynpred_core.numerics.prior import Prior

# Parameters (P,) to each patient's log-likelihood (n,) and score (n, P): one pass over the data.
Likelihood = Callable[[Floats], tuple[Floats, Floats]]

MOST_STEPS = 400
OUTER_PRODUCT_STEPS = 8
LONGEST_STEP = 3.0
SPARE_STEPS = 12  # for a resample that its usual few steps leave far from its maximum
# Thresholds on g'H⁻¹g, the squared distance to the maximum in standard errors.
NEAR, BLURRED = 1e-5, 0.25


class NoMaximum(ArithmeticError):
    """The search failed. `direction` (P,) points along the parameters most to blame."""

    def __init__(self, parameters: Floats, direction: Floats) -> None:
        super().__init__(parameters, direction)
        self.parameters, self.direction = parameters, direction


@dataclass(frozen=True, eq=False)
class Optimum:
    parameters: Floats
    log_likelihood: float  # weighted, without the prior
    covariance: Floats  # the inverse of the observed information, prior included
    passes: int


@dataclass(frozen=True, eq=False)
class Point:
    parameters: Floats
    log_likelihood: float
    log_posterior: float  # with the prior; -inf where the likelihood cannot be evaluated
    gradient: Floats
    scores: Floats
    inverse: Floats | None = None  # the inverse information, as far as a search to here learnt it


class LogPosterior:
    def __init__(
        self,
        likelihood: Likelihood,
        weights: Floats,
        prior: Prior,
        on_pass: Callable[[int], object],
    ) -> None:
        self.likelihood, self.weights, self.prior = likelihood, weights, prior
        self.on_pass, self.passes = on_pass, 0

    def at(self, parameters: Floats) -> Point:
        self.on_pass(self.passes)
        self.passes += 1
        # A trial step may overflow or lose a factorisation; it is then shortened.
        with np.errstate(all="ignore"):
            try:
                values, scores = self.likelihood(parameters)
            except np.linalg.LinAlgError:
                return Point(parameters, -np.inf, -np.inf, parameters * np.nan, np.empty(0))
            log_likelihood = float(self.weights @ values)
            gradient = self.weights @ scores + self.prior.gradient(parameters)
            log_posterior = log_likelihood + float(self.prior.log_density(parameters))
            usable = np.isfinite(log_posterior + gradient @ gradient)
        return Point(
            parameters, log_likelihood, log_posterior if usable else -np.inf, gradient, scores
        )

    def outer_product(self, point: Point) -> Floats:
        return np.asarray((point.scores.T * self.weights) @ point.scores + self.prior.precision)

    def scores_at(self, parameters: Floats) -> Floats:
        point = self.at(parameters)
        if not np.isfinite(point.log_posterior):
            raise NoMaximum(parameters, ~np.isfinite(point.gradient) * 1.0)
        return point.scores

    def climb(self, point: Point, step: Floats, longest: float = LONGEST_STEP) -> Point | None:
        """A higher point along the step, or None."""
        step = step * min(1.0, longest / np.abs(step).max())
        for _ in range(15):
            trial = self.at(point.parameters + step)
            rise, slope = trial.log_posterior - point.log_posterior, float(point.gradient @ step)
            if rise >= 1e-4 * slope:
                return trial
            # Adaptive nodes blur tiny rises, so near the top the scores decide.
            blurred = slope < BLURRED and rise > -max(np.sqrt(abs(slope)) / 2, 1e-3)
            if blurred and trial.gradient @ step > -0.9 * slope:
                return trial
            step = step * (max(0.5 * slope / (slope - rise), 0.1) if np.isfinite(rise) else 0.2)
        return None


def maximise(
    likelihood: Likelihood,
    start: Floats,
    weights: Floats,
    prior: Prior,
    on_pass: Callable[[int], object] = lambda passes: None,
    information: Callable[[Floats], Floats] | None = None,
    covariates: Sequence[Covariates] = (),
    near: float = NEAR,
    inverse: Floats | None = None,
) -> Optimum:
    """Outer-product steps, then BFGS, then Newton steps on the observed information.

    That information is the differenced score, which `covariates` make cheaper, unless
    `information` gives the weighted likelihood's own. It is taken within `near` of the maximum,
    and the last steps go on to within the square of that. An earlier search may lend its `inverse`.
    """
    objective = LogPosterior(likelihood, weights, prior, on_pass)
    point = objective.at(start)
    if not np.isfinite(point.log_posterior):
        raise NoMaximum(start, ~np.isfinite(point.gradient) * 1.0)
    for _ in range(4):
        point = ascend(objective, point, inverse, near)
        observed = prior.precision + (
            differenced_information(objective.scores_at, point.parameters, weights, covariates)
            if information is None
            else information(point.parameters)
        )
        if not np.isfinite(observed).all():
            raise NoMaximum(point.parameters, point.gradient)
        inverse = positive_inverse(observed)
        distance = point.gradient @ inverse @ point.gradient
        curvatures, directions = np.linalg.eigh(observed)
        if curvatures[0] < -1e-2:  # a saddle: step off it
            downhill = directions[:, 0] * np.copysign(0.5, directions[:, 0] @ point.gradient)
            point = objective.climb(point, downhill) or point
        elif distance < 100 * near:
            point = ascend(objective, point, inverse, near**2, most_steps=4)
            return Optimum(point.parameters, point.log_likelihood, inverse, objective.passes)
    raise NoMaximum(point.parameters, directions[:, 0])


def approach(objective: LogPosterior, start: Floats) -> Point:
    """A point within about a standard error of the maximum, if a few dozen steps can reach one."""
    point = objective.at(start)
    return ascend(objective, point, None, 0.5, 40) if np.isfinite(point.log_posterior) else point


def ascend(
    objective: LogPosterior,
    point: Point,
    inverse: Floats | None,
    tolerance: float,
    most_steps: int = MOST_STEPS,
) -> Point:
    refresh, longest = OUTER_PRODUCT_STEPS if inverse is None else 0, LONGEST_STEP
    for _ in range(most_steps):
        if inverse is None:
            inverse = positive_inverse(objective.outer_product(point), floor=1e-3)
        step = inverse @ point.gradient
        distance, passes = point.gradient @ step, objective.passes
        if distance < tolerance or (higher := objective.climb(point, step, longest)) is None:
            break
        moved, turned = higher.parameters - point.parameters, point.gradient - higher.gradient
        if refresh := max(refresh - 1, 0) if distance > 5 else 0:
            # Where the model misfits, so does the outer product. The last step tells its scale.
            inverse = positive_inverse(objective.outer_product(higher), floor=1e-3)
            inverse *= np.clip(moved @ turned / (turned @ inverse @ turned + 1e-300), 0.5, 4)
        inverse, point = bfgs_update(inverse, moved, turned), higher
        # After a step that overshot, the next may be only twice as long as the one that served.
        # A search to the very top is spared this, as it may have a flat ridge to follow.
        overshot = objective.passes > passes + 1 and tolerance > NEAR
        longest = min(2 * (float(np.abs(moved).max()) if overshot else longest), LONGEST_STEP)
    return replace(point, inverse=inverse)


def bfgs_update(inverse: Floats, moved: Floats, turned: Floats) -> Floats:
    """Inverse informations (..., P, P) after steps `moved` cut the gradients by `turned`."""
    step, change = moved[..., None], turned[..., None]
    curvature = step.mT @ change
    scale = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > 1e-30)
    mapped = inverse @ change
    cross = mapped * step.mT
    outer = (1 + scale * (change.mT @ mapped)) * (step * step.mT)
    return np.asarray(inverse + scale * (outer - cross - cross.mT))


def positive_inverse(information: Floats, floor: float = 1e-6) -> Floats:
    """The inverse, with a flat direction (a parameter at its boundary) given a vast variance."""
    curvatures, directions = np.linalg.eigh(information)
    return np.asarray((directions / np.maximum(np.abs(curvatures), floor)) @ directions.T)


def stand_ins(scores: Floats, weights: Floats, size: int) -> Floats:
    """(n,) weights under which at most `size` patients stand for all in an information matrix.

    The rest get 0. A patient's chance of being kept grows with the leverage of their scores, so
    that the few who alone inform some parameter, such as a rare level's effect, are all kept.
    """
    inverse = positive_inverse((scores.T * weights) @ scores)
    leverage = weights * np.vecdot(scores @ inverse, scores)
    chances = np.minimum(size * (leverage / leverage.sum() + weights / weights.sum()) / 2, 1)
    # Evenly spaced along the leverages, which needs no seed and ignores the order of the rows.
    order = np.argsort(leverage)
    kept = order[np.diff(np.floor(np.cumsum(chances[order]) + 0.5), prepend=0) > 0]
    found = np.zeros(len(weights))
    found[kept] = weights[kept] / chances[kept]
    # Tilted to the whole's total score: on a curved ridge, a slope would pass for curvature.
    tilt = positive_inverse((scores.T * found) @ scores) @ ((weights - found) @ scores)
    return np.asarray(found * np.maximum(1 + scores @ tilt, 0))


def one_step(
    parameters: Floats, covariance: Floats, scores: Floats, prior: Prior, weights: Floats
) -> Floats:
    """(R, P) a Newton step from the full fit under each row of `weights` (R, n)."""
    return np.asarray(parameters + (weights @ scores + prior.gradient(parameters)) @ covariance)


def reweighted_maxima(
    likelihood: Likelihood,
    parameters: Floats,
    covariance: Floats,
    weights: Floats,
    prior: Prior,
    steps: int,
) -> Floats:
    """(R, P) the maxima under each row of `weights` (R, n); NaN where the search fails.

    Each takes `steps` quasi-Newton steps from the full fit, or more if it must. The first needs
    only the full fit's scores; each later one costs a pass.
    """
    values, scores = likelihood(parameters)
    gradients = weights @ scores + prior.gradient(parameters)
    log_posteriors = weights @ values + prior.log_density(parameters)
    maxima = np.empty_like(gradients)
    for row, replicate in enumerate(weights):
        objective = LogPosterior(likelihood, replicate, prior, lambda passes: None)
        point = Point(parameters, 0, log_posteriors[row], gradients[row], scores)
        maxima[row] = _nearby_maximum(objective, point, covariance, steps)
    return maxima


def _nearby_maximum(objective: LogPosterior, point: Point, inverse: Floats, steps: int) -> Floats:
    """One that is still far off climbs on: to leave out the furthest would narrow the bands."""
    for taken in range(1, steps + SPARE_STEPS):
        step = inverse @ point.gradient
        near = point.gradient @ step < len(step) and np.abs(step).max() < LONGEST_STEP
        if (near and taken >= steps) or (higher := objective.climb(point, step)) is None:
            break
        moved, turned = higher.parameters - point.parameters, point.gradient - higher.gradient
        inverse, point = bfgs_update(inverse, moved, turned), higher
    else:
        near = False
    return point.parameters + (step if near else np.nan)
