"""The patients who inform a fit, and how many patients each of them counts as."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort, check_cohort
from dynpred_core.errors import DataError, FitError

Weights = Sequence[float] | Floats | Mapping[Any, float] | pd.Series | None

# Below it, as when weights sum to 1, the priors would flatten every effect.
LEAST_MEAN_WEIGHT = 0.1


def training_patients(cohort: Cohort, weights: Weights) -> tuple[Cohort, Floats]:
    """Those with a weight and some follow-up, and their weights."""
    check_cohort(cohort)
    given = np.ones(len(cohort)) if weights is None else _in_order(weights, cohort)
    counted = (given > 0) & (cohort.time > 0)
    if not cohort.status[counted].any():
        raise FitError(
            "No patient has an event, so there is nothing to learn from. Check which status "
            "values mean an event."
        )
    if given[counted].mean() < LEAST_MEAN_WEIGHT:
        raise DataError(
            f"Weights count as patients, and these make {counted.sum():,} patients worth "
            f"{given[counted].sum():.3g}. Divide them by their mean."
        )
    return (cohort, given) if counted.all() else (cohort.where(counted), given[counted])


def _in_order(weights: Weights, cohort: Cohort) -> Floats:
    refusal = DataError(
        "Weights must be one number, zero or more, for each patient: a Series by id, or a list "
        "in the order of the patients table."
    )
    try:
        if isinstance(weights, pd.Series | Mapping):
            weights = pd.Series(weights).reindex(cohort.ids)
        given = np.array(weights, dtype=float)
    except (TypeError, ValueError):
        raise refusal from None
    if given.shape != (len(cohort),) or not (np.isfinite(given) & (given >= 0)).all():
        raise refusal
    return given
