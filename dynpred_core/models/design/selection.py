"""Which columns a default model keeps: no more than it can carry, and none that would mislead."""

from dataclasses import replace

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after, weighted_quantile
from dynpred_core.models.design.columns import Column
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.numerics.cox import RiskSets, fit_cox

PERIODS = 6
RIDGE = 5.0
CLEAR = 2.0  # standard errors


def strongest(
    sample: Sample, most_terms: int, most_markers: int | None, named: tuple[str, ...]
) -> Design:
    """Backward elimination by Wald statistics, from one Cox fit on all the candidates.

    With `most_markers` None, all the markers stay. Otherwise a marker also goes if its clear
    effect alone turns, unclearly, the other way beside the rest: a worse result would then seem
    to lower a patient's risk, by chance.
    """
    design = sample.design
    coefficients, covariance = _screening_fit(sample)
    information = np.linalg.inv(covariance)
    alone = information @ coefficients / np.sqrt(np.diag(information))
    covariates = {each: design.positions([each.name]) for each in design.covariates}
    markers = {each: np.array([len(design.terms) + k]) for k, each in enumerate(design.markers)}

    def wald(at: Ints) -> float:
        own = coefficients[at]
        return round(float(own @ np.linalg.solve(covariance[np.ix_(at, at)], own)) / len(at), 6)

    def turned(at: Ints) -> bool:
        return bool(alone[at] * np.sign(coefficients[at]) < -CLEAR) and wald(at) < CLEAR**2

    while True:
        droppable: dict[Column, Ints] = {}
        if sum(map(len, covariates.values())) > most_terms:
            droppable |= {each: at for each, at in covariates.items() if each.name not in named}
        if most_markers is not None and len(markers) > 1:
            crowded = len(markers) > most_markers
            droppable |= {each: at for each, at in markers.items() if crowded or turned(at)}
        if not droppable:
            return replace(design, covariates=tuple(covariates), markers=tuple(markers))
        weakest = min(droppable, key=lambda each: wald(droppable[each]))
        at = droppable[weakest]
        # Condition the normal approximation on these coefficients being zero.
        gain = np.linalg.solve(covariance[np.ix_(at, at)], covariance[at]).T
        coefficients = coefficients - gain @ coefficients[at]
        covariance = covariance - gain @ covariance[at]
        covariates = {each: at for each, at in covariates.items() if each is not weakest}
        markers = {each: at for each, at in markers.items() if each is not weakest}


def _screening_fit(sample: Sample) -> tuple[Floats, Floats]:
    """Follow-up is cut into periods; each uses the marker values known at its start."""
    events = sample.had_event
    levels = np.arange(1, PERIODS) / PERIODS
    cuts = weighted_quantile(sample.time[events], sample.weights[events], levels)
    starts = np.unique(np.append(0, cuts))
    patient, period = np.nonzero(sample.time[:, None] > just_after(starts))
    end = just_after(np.append(starts[1:], 1.0))[period]
    known = sample.histories.until(patient, starts[period])
    x = np.column_stack([known.covariates, *(each.last(each.value, 0) for each in known.markers)])
    time = sample.time[patient]
    sets = RiskSets(np.minimum(time, end), events[patient] & (time <= end), stratum=period)
    fit = fit_cox(sets, np.clip(x, -5, 5), sample.weights[patient], RIDGE)
    return fit.coefficients, fit.covariance
