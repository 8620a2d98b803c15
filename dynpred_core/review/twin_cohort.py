"""A synthetic cohort: new patients whose whole course a model simulates from entry."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.sheets import as_sheets
from dynpred_core.errors import DataError
from dynpred_core.review.cautions import usual_gaps
from dynpred_core.review.twins import TwinMaker, Twins

MOST_PATIENTS = 5_000
MOST_VISITS = 40
STEPS_WITHOUT_VISITS = 100
WEIGHTED_ROWS = 20_000  # drawn from a sampled cohort, to stand for its population
FEW_VALUES = 12  # a numeric covariate with no more distinct values keeps to them


def synthetic_cohort(maker: TwinMaker, like: Cohort, patients: int, seed: int = 0) -> Cohort:
    """Covariates are drawn to resemble the cohort's, never copied from a patient's row.

    All enter at `synthetic_entry`, visits come at the cohort's usual gap, and follow-up runs as far
    as the model reaches.
    """
    if not 1 <= patients <= MOST_PATIENTS:
        raise DataError(f"A synthetic cohort has from 1 to {MOST_PATIENTS:,} patients.")
    if maker.lender and not maker.model.about.future_events:
        maker = TwinMaker(maker.lender)  # with no history to read, the other model adds nothing
    random, ids = np.random.default_rng([seed, 1]), np.arange(1, patients + 1)
    used = {each.name for m in (maker.model, maker.path_model) for each in m.design.covariates}
    real, weight = like.patients[[n for n in like.covariates if n in used]], like.follow_up.weight
    if np.ptp(weight):
        real = real.sample(WEIGHTED_ROWS, weights=weight, replace=True, random_state=random)
    times = _visit_times(maker, like)
    entering = pd.DataFrame({"id": ids, "time": times[-1], "status": 0})
    entering = entering.assign(entry=times[0]) if times[0] else entering
    entering = entering.join(_resembling(real, patients, random))
    table = maker.table(Cohort.from_tables(entering, time_unit=like.time_unit), times, 1, seed)
    twins = Twins.of(table, maker)
    visits = table.loc[twins.event_free.ravel(), ["id", "time", *twins.markers]]
    for marker in maker.markers:
        if not marker.levels:
            visits[marker.name] = visits[marker.name].clip(marker.lowest, marker.highest)
    draw, time = twins.event_times(random)
    description = replace(
        like.description,
        title=f"Synthetic patients like {like.description.title} (simulated)",
        causes=maker.outcomes,
        censored_causes=maker.model.training.censored_causes,
        recurrent_event=maker.counted.label if len(draw) else like.description.recurrent_event,
        credit="",
        simulated=True,
        layout="",
    )
    return Cohort.from_tables(
        entering.assign(time=twins.end, status=twins.status),
        visits if twins.markers else None,
        pd.DataFrame({"id": ids[draw], "time": time}) if len(draw) else None,
        like.time_unit,
        description,
    )


def synthetic_entry(like: Cohort) -> float:
    return float(np.median(like.follow_up.entry))


def workbook(cohort: Cohort) -> dict[str, pd.DataFrame]:
    """The sheets of a download. Every id says that its patient is synthetic."""
    names = {0: "censored", **cohort.description.causes}
    sheets = as_sheets(cohort)
    sheets["patients"]["status"] = cohort.patients["status"].map(names)
    return {
        name: table.assign(id="synthetic-" + table["id"].astype(str)) if "id" in table else table
        for name, table in sheets.items()
        if len(table)
    }


def _visit_times(maker: TwinMaker, like: Cohort) -> Floats:
    reach = maker.reach(like, start := synthetic_entry(like))
    if not maker.markers:
        return np.linspace(start, reach, STEPS_WITHOUT_VISITS + 1)
    gaps = usual_gaps(like)
    gap = min(gaps.get(each.name, reach) for each in maker.markers)
    return np.linspace(start, reach, int(np.clip(round((reach - start) / gap), 1, MOST_VISITS)) + 1)


def _resembling(table: pd.DataFrame, count: int, random: np.random.Generator) -> pd.DataFrame:
    """New rows from a Gaussian copula: each column's own distribution, and rank correlations."""
    numbers = pd.DataFrame({name: as_numbers(table[name]) for name in table}, index=table.index)
    scores = np.nan_to_num(ndtri((numbers.rank() / (numbers.count() + 1)).to_numpy(dtype=float)))
    scores = scores - scores.mean(0)
    products = scores.T @ scores + 1e-6 * np.eye(scores.shape[1])
    root = np.linalg.cholesky(products) / np.sqrt(np.diag(products))[:, None]
    levels = ndtr(root @ random.standard_normal((len(root), count)))
    columns: dict[str, Any] = {}
    for name, level in zip(table, levels, strict=True):
        known = numbers[name].dropna().to_numpy()
        discrete = levels_of(table[name]) or len(np.unique(known)) <= FEW_VALUES
        values = np.quantile(known, level, method="inverted_cdf" if discrete else "linear")
        if isinstance(dtype := table[name].dtype, pd.CategoricalDtype):
            values = pd.Categorical.from_codes(values.astype(int), dtype=dtype)
        columns[str(name)] = values
    return pd.DataFrame(columns, index=range(count))
