"""Groups of patients, by a baseline covariate, in which a model is scored apart."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.wording import exact
from dynpred_core.errors import DataError

USUAL_SUBGROUPS = 3
MOST_LEVELS = 12
NOT_RECORDED = "not recorded"


def offered_subgroups(cohort: Cohort) -> tuple[str, ...]:
    """The covariates that can define subgroups."""
    return tuple(
        name for name in cohort.covariates if 1 < len(_groups(cohort, name)) <= MOST_LEVELS + 1
    )


def default_subgroups(cohort: Cohort) -> tuple[str, ...]:
    usable = [name for name in offered_subgroups(cohort) if name not in cohort.description.avoid]
    return tuple(usable[:USUAL_SUBGROUPS])


def subgroups_of(cohort: Cohort, names: Sequence[str] | None) -> dict[tuple[str, str], Bools]:
    """The members of each group, by covariate and level."""
    if names is None:
        names = default_subgroups(cohort)
    elif isinstance(names, str):
        names = [names]
    if names and (unknown := [name for name in names if name not in offered_subgroups(cohort)]):
        raise DataError(
            f"'{unknown[0]}' cannot define subgroups. Choose from: "
            f"{', '.join(offered_subgroups(cohort)) or 'none'}."
        )
    return {
        (name, level): members for name in names for level, members in _groups(cohort, name).items()
    }


def grouped(values: Floats, levels: Sequence[str], cuts: Sequence[float]) -> tuple[Ints, list[str]]:
    """Each value's group, and the groups' names. The missing come last.

    A category goes by its levels, and a number by round values near the quantiles `cuts`.
    """
    known = values[~np.isnan(values)]
    edges = np.unique(known)
    if levels or len(edges) <= len(cuts) + 1:
        names = [levels[int(value)] if levels else exact(value) for value in edges.tolist()]
    else:
        quantiles = np.quantile(known, cuts)
        rounded = np.array([float(f"{value:.3g}") for value in quantiles])
        inside = (edges[0] < rounded) & (rounded < edges[-1])
        edges = np.unique(np.minimum(np.where(inside, rounded, quantiles), edges[-2]))
        ends = [exact(edge) for edge in edges.tolist()]
        names = [f"up to {ends[0]}", *map(" to ".join, pairwise(ends)), f"over {ends[-1]}"]
    codes = np.where(np.isnan(values), len(names), np.searchsorted(edges, values))
    return codes, [*names, NOT_RECORDED]


def _groups(cohort: Cohort, name: str) -> dict[str, Bools]:
    column = cohort.patients[name]
    codes, names = grouped(as_numbers(column), levels_of(column), [0.5])
    # Past the limit, more levels would only cost memory.
    present = np.flatnonzero(np.bincount(codes))[: MOST_LEVELS + 2]
    return {names[code]: codes == code for code in present}
