"""The check of the twins: how often held-out marker values fall inside the forecast bands."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints, chunks, just_after
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.tidy import level_name
from dynpred_core.evaluation.estimates import Estimate
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.columns import Marker
from dynpred_core.models.predict.forecasts import CELLS_A_CALL

BANDS = np.array([0.5, 0.8, 0.95])
LEVELS = np.concatenate([1 - BANDS, [1], 1 + BANDS]) / 2
MOST_VISITS = 2_000  # a landmark and fold; enough to know a band's coverage to a point or two


def band_hits(
    model: AnyModel, cohort: Cohort, rows: Ints, landmark: float, end: float
) -> pd.DataFrame | None:
    """For each marker value in (landmark, end]: its patient, marker, and place in each band.

    Also how far `ahead` it lay, its `change` since the landmark's last value, and the forecast's
    absolute `error` and `loss`.
    """
    time, owner = cohort.visits["time"].to_numpy(), cohort.visit_owner
    # A forecast is for a patient who is still event-free, which excludes the day of the event.
    later = (time > just_after(landmark)) & (time <= just_after(end)) & np.isin(owner, rows)
    visits = np.flatnonzero(later & cohort.follow_up.take(owner).at_risk(time))
    visits = visits[:: len(visits) // MOST_VISITS + 1]
    if not len(visits):
        return None
    design = model.design
    histories = design.histories(cohort, owner[visits], np.full(len(visits), landmark))
    times = time[visits, None] / design.scale_of(cohort)
    quantiles = np.concatenate(
        [
            model.marker_quantiles(histories.take(part), times[part], LEVELS)[:, 0]
            for part in chunks(len(visits), CELLS_A_CALL)
        ]
    )
    patients = {"id": cohort.ids[owner[visits]], "weight": cohort.follow_up.weight[owner[visits]]}
    tables = []
    for at, marker in enumerate(design.markers):
        value = _values(marker, cohort.visits[marker.name].iloc[visits])[:, None]
        forecast = marker.expected(quantiles[:, at])
        lower, median, upper = np.split(forecast, [len(BANDS), len(BANDS) + 1], axis=1)
        known = marker.history(cohort, owner[visits], np.full(len(visits), landmark))
        scores = {
            "ahead": time[visits] - landmark,
            "change": value[:, 0] - known.last(known.value, np.nan),
            "error": np.abs(value - median)[:, 0],
            "loss": quantile_loss(value[:, 0], forecast),
        }
        inside = pd.DataFrame((lower <= value) & (value <= upper), columns=BANDS)
        hits = inside.assign(**patients, **scores, marker=marker.name, ordinal=bool(marker.levels))
        tables.append(hits[~np.isnan(value[:, 0])])
    return pd.concat(tables)


def quantile_loss(values: Floats, quantiles: Floats) -> Floats:
    """(n,) twice the mean loss of quantiles (n, LEVELS). For one number, the absolute error."""
    misses = values[:, None] - quantiles
    return np.asarray(2 * (misses * (LEVELS - (misses < 0))).mean(1))


def coverage_rows(hits: pd.DataFrame) -> list[dict[str, object]]:
    """One row a marker and band. A patient's values are alike, so errors are by patient."""
    rows = []
    for (marker, ordinal), values in hits.groupby(["marker", "ordinal"], sort=False):
        patient = pd.factorize(values["id"])[0]
        weight = values["weight"].to_numpy() / values["weight"].sum()
        for band in BANDS:
            inside = values[band].to_numpy(dtype=float)
            share = float(np.average(inside, weights=weight))
            influence = np.bincount(patient, weight * (inside - share)).astype(float)
            covered = Estimate(share, influence, len(influence), "share")
            keys = {"marker": marker, "ordinal": ordinal, "band": band, "values": len(inside)}
            rows.append(keys | covered.cells())
    return rows


def _values(marker: Marker, column: "pd.Series[float]") -> Floats:
    """As `decode` gives them. A category that training lacked lies outside every band."""
    if not marker.levels:
        return pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float)
    names = column.astype(object) if levels_of(column) else column.map(level_name, "ignore")
    return np.where(
        np.isnan(as_numbers(column)), np.nan, pd.Index(marker.levels).get_indexer(pd.Index(names))
    )
