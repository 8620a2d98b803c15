"""Groups of patients, by a baseline covariate, in which a model is scored apart."""

from collections.abc import Sequence

import numpy as np

from dynpred_core.arrays import Bools
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.wording import exact
from dynpred_core.errors import DataError

USUAL_SUBGROUPS = 3
MOST_LEVELS = 12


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


def _groups(cohort: Cohort, name: str) -> dict[str, Bools]:
    """A category by its levels, a number by its median, and the missing apart."""
    values, levels = as_numbers(cohort.patients[name]), levels_of(cohort.patients[name])
    distinct = np.unique(values[~np.isnan(values)])
    if levels or len(distinct) <= 2:
        # Past the limit, more levels would only cost memory.
        groups = {
            levels[int(value)] if levels else exact(value): values == value
            for value in distinct[: MOST_LEVELS + 2]
        }
    else:
        cut = float(np.nanmedian(values))
        cut = float(f"{cut:.3g}") if distinct[0] < float(f"{cut:.3g}") < distinct[-1] else cut
        cut = min(cut, distinct[-2])
        groups = {f"up to {exact(cut)}": values <= cut, f"over {exact(cut)}": values > cut}
    return groups | ({"not recorded": np.isnan(values)} if np.isnan(values).any() else {})
