"""Holding patients out by a column: one site at a time, or each period after the earlier ones."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dynpred_core.arrays import Bools
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.wording import exact
from dynpred_core.errors import DataError
from dynpred_core.evaluation.members import Member
from dynpred_core.evaluation.splits import Scheme
from dynpred_core.models.registry import Spec
from dynpred_core.settings import check_whole

MOST_SITES = 50


def offered_sites(cohort: Cohort) -> list[str]:
    return [k for k in cohort.covariates if 2 <= cohort.patients[k].nunique() <= MOST_SITES]


def offered_periods(cohort: Cohort) -> list[str]:
    """Numbers, and categories whose levels have an order."""
    columns = {name: cohort.patients[name] for name in cohort.covariates}
    return [
        name
        for name, column in columns.items()
        if column.nunique() > 1 and (not levels_of(column) or column.cat.ordered)
    ]


def by_site(cohort: Cohort, name: str) -> Scheme:
    """Patients with no site recorded may be of any, so they are neither learnt from nor scored."""
    _check_offered(name, offered_sites(cohort), f"sites: it needs 2 to {MOST_SITES} values")
    column = cohort.patients[name]
    values, levels = as_numbers(column), levels_of(column)
    sites = np.unique(values[~np.isnan(values)])
    held = [values == site for site in sites]
    labels = tuple(levels[int(site)] if levels else _plain(exact(site)) for site in sites)
    words = f"leaving out each of the {len(sites)} groups of {cohort.description.label(name)}"
    return Scheme(held, words, "sites", labels, [~each & ~np.isnan(values) for each in held])


def by_period(cohort: Cohort, name: str, count: object) -> Scheme:
    """The first period is only learnt from."""
    _check_offered(name, offered_periods(cohort), "periods: it needs an order, as years have")
    check_whole(count, "The number of periods", 2)
    column = cohort.patients[name]
    values, levels = as_numbers(column), levels_of(column)
    known = values[~np.isnan(values)]
    shares = np.linspace(0, 1, min(int(str(count)), MOST_SITES) + 1)[1:-1]
    cuts = np.minimum(np.quantile(known, shares, method="inverted_cdf"), np.unique(known)[-2])
    cuts = np.unique(cuts)
    period = np.where(np.isnan(values), np.nan, np.searchsorted(cuts, values))
    held = [period == at for at in range(1, len(cuts) + 1)]

    def label(members: Bools) -> str:
        ends = np.unique([values[members].min(), values[members].max()])
        return " to ".join(levels[int(end)] if levels else _plain(exact(end)) for end in ends)

    words = f"testing on later patients, by {cohort.description.label(name)}"
    training = [period <= at for at in range(len(cuts))]
    return Scheme(held, words, "periods", tuple(map(label, held)), training)


def without_predictor(cohort: Cohort, models: Mapping[str, Member], site: str | None) -> Cohort:
    """No model can have learnt the effect of a site that was left out."""
    if site is None:
        return cohort
    for name, member in models.items():
        if isinstance(member, Spec) and site in (member.options.covariates or ()):
            raise DataError(f"{name} has '{site}' as a predictor. Take it out to leave sites out.")
    avoid = cohort.description.avoid | {site: "it names the sites that are left out"}
    return replace(cohort, description=replace(cohort.description, avoid=avoid))


def _plain(code: str) -> str:
    """A year or a code has no comma."""
    return code.replace(",", "")


def _check_offered(name: str, offered: list[str], need: str) -> None:
    if name not in offered:
        raise DataError(
            f"'{name}' cannot define {need}. Choose from: {', '.join(offered) or 'none'}."
        )
