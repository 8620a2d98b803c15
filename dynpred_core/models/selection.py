"""Which columns a default model keeps when there are more than it can carry."""

from dataclasses import replace

import numpy as np

from dynpred_core.arrays import Floats, just_after, weighted_quantile
from dynpred_core.models.encoding import Encoding, Sample
from dynpred_core.numerics.cox import RiskSets, fit_cox

PERIODS = 6
RIDGE = 5.0


def strongest(
    sample: Sample, most_terms: int, most_markers: int, named: tuple[str, ...]
) -> Encoding:
    """Backward elimination by Wald statistics, from one Cox fit on all the candidates."""
    encoding = sample.encoding
    coefficients, covariance = _screening_fit(sample)
    covariates = {each: encoding.positions([each.name]) for each in encoding.covariates}
    markers = {each: np.array([len(encoding.terms) + k]) for k, each in enumerate(encoding.markers)}
    while True:
        droppable: dict[object, np.ndarray] = {}
        if sum(map(len, covariates.values())) > most_terms:
            droppable |= {each: at for each, at in covariates.items() if each.name not in named}
        if len(markers) > most_markers:
            droppable.update(markers.items())
        if not droppable:
            return replace(encoding, covariates=tuple(covariates), markers=tuple(markers))
        wald = {
            each: coefficients[at] @ np.linalg.solve(covariance[np.ix_(at, at)], coefficients[at])
            for each, at in droppable.items()
        }
        weakest = min(wald, key=lambda each: round(wald[each] / len(droppable[each]), 6))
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
