"""Held-out marker forecasts beside the last value, and the choice of a model by them.

The proper score is twice the mean quantile loss at the median and the ends of the bands. It is in
the marker's units, and rewards ranges that are narrow and yet hold the value.
"""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from dynpred_core.arrays import weighted_quantile
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.folds import deal_folds
from dynpred_core.errors import DynPredError
from dynpred_core.evaluation.coverage import LEVELS, band_hits, quantile_loss
from dynpred_core.evaluation.estimates import Estimate
from dynpred_core.models.registry import Spec
from dynpred_core.progress import Progress, between, silent

HORIZONS, FEWEST_VALUES = 3, 50  # groups of values by how far ahead they lay, and a group's size
TRIAL_FOLDS, MOST_TRIED = 3, 1_500  # one fold is held out, of at most this many patients
CLEARLY_BETTER = 0.98  # times the score of a model that is listed earlier


def forecast_rows(hits: pd.DataFrame) -> list[dict[str, object]]:
    """One row a numeric marker and span of horizons, for values that have an earlier one.

    The last value is given the ranges that its own errors in that span would have, in hindsight.
    The estimate is the share of its score that the model saves.
    """
    rows = []
    numeric = hits[~hits["ordinal"] & hits["change"].notna()]
    for marker, values in numeric.groupby("marker", sort=False):
        count = int(np.clip(len(values) // FEWEST_VALUES, 1, HORIZONS))
        ahead = values["ahead"].to_numpy()
        cuts = np.quantile(ahead, np.arange(1, count) / count)
        for _, span in values.groupby(np.searchsorted(cuts, ahead)):
            rows.append({"marker": marker} | _against_last_value(span))
    return rows


def _against_last_value(values: pd.DataFrame) -> dict[str, object]:
    weight = values["weight"].to_numpy() / values["weight"].sum()
    change, loss = values["change"].to_numpy(), values["loss"].to_numpy()
    errors = weighted_quantile(change, weight, LEVELS)
    naive = quantile_loss(change, np.where(LEVELS == 0.5, 0, errors))
    score, last_score = float(weight @ loss), float(weight @ naive)
    ratio = score / last_score if last_score else np.nan
    influence = weight * (ratio * naive - loss) / (last_score or np.nan)
    by_patient = np.bincount(pd.factorize(values["id"])[0], influence).astype(float)
    return {
        "start": values["ahead"].min(),
        "end": values["ahead"].max(),
        "values": len(values),
        "error": weight @ values["error"].to_numpy(),
        "last_error": weight @ np.abs(change),
        "score": score,
        "last_score": last_score,
        "covered": weight @ values[0.95].to_numpy(dtype=float),
        **Estimate(1 - ratio, by_patient, len(by_patient), "below one").cells(),
    }


def best_forecaster(
    specs: Mapping[str, Spec], cohort: Cohort, window: float, progress: Progress = silent
) -> str:
    """The model with the best score on held-out patients, over the markers that all of them have.

    It forecasts up to `window` ahead, from three times. Near ties go to the one listed first.
    """
    count = max(TRIAL_FOLDS, TRIAL_FOLDS * len(cohort) // MOST_TRIED)
    folds = deal_folds(cohort.content_order, count, 0)
    training, test = cohort.where((folds > 0) & (folds < TRIAL_FOLDS)), cohort.where(folds == 0)
    landmarks = np.unique(np.quantile(cohort.visits["time"].clip(lower=0), [0.25, 0.5, 0.75]))
    scores = {}
    for at, (name, spec) in enumerate(specs.items()):
        part = between(progress, at / len(specs), (at + 1) / len(specs), "Trying the marker models")
        with suppress(DynPredError):  # one that cannot be fitted has lost
            model, hits = spec.fit(training, progress=part), []
            for start, reach in zip(landmarks, model.reach(test, landmarks), strict=True):
                rows = np.flatnonzero(test.follow_up.at_risk(start) & (reach > start))
                hits.append(band_hits(model, test, rows, start, min(start + window, reach)))
            if found := [each for each in hits if each is not None]:
                scores[name] = pd.concat(found).groupby("marker")["loss"].mean()
    table = pd.DataFrame(scores).dropna()
    if table.empty:
        return next(iter(scores or specs))
    relative = table.div(table.mean(axis=1), axis=0).fillna(1).mean()
    return str(relative.index[relative * CLEARLY_BETTER <= relative.min()][0])
