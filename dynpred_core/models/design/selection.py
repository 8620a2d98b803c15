"""What the events say of the columns before a kind is fitted: screening, and shrinkage."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from dynpred_core.arrays import Bools, Floats, Ints, just_after, weighted_quantile
from dynpred_core.cohort.follow_up import FollowUp
from dynpred_core.models.design.columns import Column
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.numerics.cox import RiskSets, breslow, fit_cox
from dynpred_core.numerics.optimise import NoMaximum
from dynpred_core.numerics.shrinkage import adaptive_precisions, overfits

PERIODS = 6
RIDGE = 5.0
STEADY_SE, MILD_RIDGE = 1.0, 2.0  # for standardised coefficients
FALSE_DISCOVERIES = 0.2  # the share allowed where covariates must be screened
CLEAR = 2.0  # standard errors
# The sd of the weak prior on the coefficient of a standardised column. It keeps a separating
# column finite, and moves an estimate from 100 events by a fraction of a percent.
COEFFICIENT_SD = 2.5


def score_statistics(sets: RiskSets, x: Floats, weights: Floats) -> Floats:
    """(p,) the z of each column alone, in a Cox model with no other."""
    state = breslow(sets, np.zeros(len(x)), weights)
    x = x - state.expected @ x / state.expected.sum()
    means = sets.at_risk(x * weights[:, None]) * (state.increments / state.events)[:, None]
    information = state.expected @ x**2 - state.events @ means**2
    score = (weights * sets.event - state.expected) @ x
    return np.asarray(score / np.sqrt(np.maximum(information, 1e-9))).round(6)


def periods(follow_up: FollowUp, count: int = PERIODS) -> tuple[Ints, Floats, RiskSets]:
    """Follow-up cut where the events are: each spell's patient and start, and the risk sets."""
    cuts = np.unique(weighted_quantile(*follow_up.events(), np.arange(1, count) / count))
    starts = np.maximum(np.append(0, cuts), follow_up.entry[:, None])
    ends = np.minimum(just_after(np.append(cuts, np.inf)), follow_up.exit[:, None])
    patient, period = np.nonzero(ends > just_after(starts))
    whole, start, end = follow_up.take(patient), starts[patient, period], ends[patient, period]
    spells = FollowUp(start, end, whole.cause * (whole.exit <= end), whole.weight)
    return patient, start, spells.risk_sets(stratum=period)


def overfitting_ridge(sets: RiskSets, x: Floats, weights: Floats) -> Floats:
    """(p,) on log hazard ratios: zero, unless a plain fit would overfit."""
    pilot = fit_cox(sets, x, weights, RIDGE)
    if not overfits(pilot.information, pilot.natural_mean, float(weights @ sets.event)):
        return np.zeros(x.shape[1])
    return adaptive_precisions(pilot.information, pilot.natural_mean)


def steadying_ridge(sets: RiskSets, x: Floats, weights: Floats) -> Floats:
    """`overfitting_ridge`, or a mild one where the data leave a coefficient loose."""
    if (ridge := overfitting_ridge(sets, x, weights)).any():
        return ridge
    with suppress(NoMaximum):
        if (np.diag(fit_cox(sets, x, weights).covariance) < STEADY_SE**2).all():
            return ridge
    return ridge + MILD_RIDGE


def covariate_ridge(sample: Sample) -> Floats:
    """(p,) the precisions of the default prior on the covariates' log hazard ratios."""
    x = sample.histories.covariates
    ridge = overfitting_ridge(sample.follow_up.risk_sets(), x, sample.weights)
    return np.maximum(ridge, COEFFICIENT_SD**-2)


def shrinkage_note(ridge: Floats) -> tuple[str, ...]:
    note = "The covariates' effects are shrunk towards none, to predict better for new patients."
    return (note,) if (ridge > COEFFICIENT_SD**-2).any() else ()


def strongest(
    sample: Sample, most_terms: int, most_markers: int | None, named: tuple[str, ...]
) -> Design:
    """Backward elimination by Wald statistics, from one Cox fit on the likeliest candidates.

    With `most_markers` None, all the markers stay. Otherwise a marker also goes if its clear
    effect alone turns, unclearly, the other way beside the rest: a worse result would then seem
    to lower a patient's risk, by chance.
    """
    design = sample.design
    patient, start, sets = periods(sample.follow_up)
    known, weights = sample.histories.until(patient, start), sample.weights[patient]
    x = np.column_stack([known.covariates, *(each.last(each.value, 0) for each in known.markers)])
    x = np.clip(x, -5, 5)
    columns: list[Column] = [*design.baseline, *design.markers]
    sizes = [len(each.centres) for each in design.baseline] + [1] * len(design.markers)
    owner = np.repeat(np.arange(len(columns)), sizes)
    is_marker = np.arange(len(columns)) >= len(design.baseline)
    optional = np.where(is_marker, most_markers is not None, [c.name not in named for c in columns])
    alone = score_statistics(sets, x, weights)
    strength = np.bincount(owner, alone**2) / sizes
    kept = ~optional
    for role, most in ((~is_marker, most_terms), (is_marker, most_markers or 0)):
        # Twice as many as can stay are fitted together, which keeps wide data linear in its width.
        order = np.flatnonzero(role)[np.argsort(-strength[role], kind="stable")]
        kept[order[np.cumsum(np.array(sizes)[order]) <= max(2 * most, 40)]] = True
    if len(design.terms) > most_terms:  # the best of many noise columns would look like signal
        from scipy.stats import false_discovery_control

        p = false_discovery_control(chdtrc(sizes, strength * sizes)[~is_marker])
        kept[~is_marker] &= (p < FALSE_DISCOVERIES) | ~optional[~is_marker]
    crowded = ~kept
    terms = kept[owner]
    fit = fit_cox(sets, x[:, terms], weights, RIDGE)
    coefficients, covariance, owner, alone = (
        fit.coefficients,
        fit.covariance,
        owner[terms],
        alone[terms],
    )

    def wald(column: int) -> float:
        at = np.flatnonzero(owner == column)
        block = covariance[np.ix_(at, at)]
        return round(
            float(coefficients[at] @ np.linalg.solve(block, coefficients[at])) / len(at), 6
        )

    def turned() -> Bools:
        clear_alone = alone * np.sign(coefficients) < -CLEAR
        unclear = coefficients**2 < CLEAR**2 * np.diag(covariance)
        return np.bincount(owner, clear_alone & unclear, len(columns)) > 0

    while True:
        markers, terms_left = (kept & is_marker).sum(), (kept & ~is_marker)[owner].sum()
        too_many = np.where(is_marker, markers > (most_markers or 0), terms_left > most_terms)
        droppable = kept & optional & (too_many | (is_marker & (markers > 1) & turned()))
        if not droppable.any():
            break
        weakest = min(np.flatnonzero(droppable).tolist(), key=wald)
        at, kept[weakest], crowded[weakest] = (
            np.flatnonzero(owner == weakest),
            False,
            too_many[weakest],
        )
        # Condition the normal approximation on these coefficients being zero.
        gain = np.linalg.solve(covariance[np.ix_(at, at)], covariance[at]).T
        coefficients = coefficients - gain @ coefficients[at]
        covariance = covariance - gain @ covariance[at]
    contested = np.where(is_marker, crowded[is_marker].any(), crowded[~is_marker].any())
    survivors = {columns[at] for at in np.flatnonzero(kept)}
    return replace(
        design,
        covariates=tuple(each for each in design.covariates if each in survivors),
        facts=tuple(each for each in design.facts if each in survivors),
        markers=tuple(each for each in design.markers if each in survivors),
        selected=tuple(columns[at].name for at in np.flatnonzero(kept & optional & contested)),
    )
