"""Resampling a penalised hazard model without fitting it again."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from dynpred_core.arrays import Floats
from dynpred_core.cohort.folds import resample_randoms
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.kinds.learners.rows import LandmarkRows
from dynpred_core.numerics.poisson import Counts, PieceTerms, PoissonFit


class Hazard(NamedTuple):
    terms: PieceTerms
    counts: Counts
    fit: PoissonFit


def newton_refitter(rows: LandmarkRows, hazards: Iterable[Hazard], purpose: str) -> Refit:
    """One Newton step under the new weights, and towards a prior mean that is drawn afresh.

    Without that draw, an effect that was shrunk to nothing would seem certain.
    """
    usual, order, parts = rows.sample.weights, rows.sample.cohort.content_order, []
    for terms, counts, fit in hazards:
        fitted = counts.fitted(terms.log_ratio(fit.coefficients))
        patients, scores = rows.by_patient(terms.row_scores(counts.events - fitted))
        factor = cho_factor(terms.information(fitted) + np.diag(fit.prior_sd**-2.0))
        parts.append((scores, fit, factor))

    def refit(weights: Floats) -> Floats:
        change = (weights / usual - 1)[:, patients]
        randoms, refits = resample_randoms(order, weights, usual, purpose), []
        for scores, fit, factor in parts:
            drawn = np.array([random.standard_normal(len(fit.prior_sd)) for random in randoms])
            pull = change @ scores + drawn / fit.prior_sd
            refits.append(fit.coefficients + cho_solve(factor, pull.T).T)
        return np.hstack(refits)

    return refit
