"""Who is held out, and the checks that they really are new to the model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort, levels_of
from dynpred_core.cohort.folds import deal_folds
from dynpred_core.cohort.units import convert
from dynpred_core.cohort.wording import counted
from dynpred_core.errors import DataError
from dynpred_core.settings import check_whole

SPLITS = limits.Limit(1_000, "folds or splits")
EXTERNAL = "external validation"
LEAST_REPEATS = 5
EVENTS_TO_JUDGE = 30  # whether patients look alike by chance
PARTS = 20  # a random split holds out so many twentieths of the patients


@dataclass(frozen=True, eq=False)
class Scheme:
    held: list[Bools]  # for each fold or split, the scored patients who are held out
    name: str
    parts: str = "folds"

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        test: Cohort | None,
        refits: bool,
        folds: "int | pd.Series[Any]",
        splits: int | None,
        test_share: float,
        seed: int,
    ) -> Self:
        check_whole(seed, "The seed")
        if test is not None and splits is not None:
            raise DataError("Give either a test cohort or a number of random splits, not both.")
        if test is not None:
            check_disjoint(cohort, test)
        if test is not None or not refits:
            return cls([np.ones(len(cohort if test is None else test), dtype=bool)], EXTERNAL)
        if splits is None:
            held = folds_of(cohort, folds, seed)
            return cls(held, f"{len(held)}-fold cross-validation")
        held = random_splits(cohort, splits, test_share, seed)
        name = f"{counted(splits, 'random split')}, holding out {np.mean(held):.0%}"
        return cls(held, name, "splits")

    def words(self, fitted_elsewhere: bool) -> str:
        return EXTERNAL if fitted_elsewhere else self.name


def folds_of(cohort: Cohort, folds: "int | pd.Series[Any]", seed: int) -> list[Bools]:
    """The held-out patients of each fold."""
    labels: Ints
    if isinstance(folds, pd.Series):
        given = folds.reindex(cohort.ids) if folds.index.is_unique else None
        if given is None or given.isna().any():
            raise DataError("A Series of folds needs one label for each patient, indexed by id.")
        _check_folds(given.nunique(), cohort)
        labels = pd.factorize(given, sort=True)[0]
    else:
        _check_folds(folds, cohort)
        labels = deal_folds(cohort.content_order(), folds, seed)
    return [labels == fold for fold in np.unique(labels)]


def _check_folds(count: int, cohort: Cohort) -> None:
    if not (isinstance(count, int | np.integer) and 2 <= count <= len(cohort)):
        raise DataError(f"Use a whole number of folds, from 2 to the {len(cohort):,} patients.")
    SPLITS.check(count)


def random_splits(cohort: Cohort, splits: int, test_share: float, seed: int) -> list[Bools]:
    """The held-out patients of each split, balanced on outcome and follow-up."""
    check_whole(splits, "The number of random splits", 1)
    SPLITS.check(splits)
    if not 0.05 <= test_share <= 0.95:
        raise DataError("The share of patients to hold out must be from 0.05 to 0.95.")
    order, seeds = cohort.content_order(), np.random.SeedSequence(seed).generate_state(splits)
    return [deal_folds(order, PARTS, int(each)) < round(test_share * PARTS) for each in seeds]


def check_disjoint(training: Cohort, test: Cohort) -> None:
    """Refuse a test cohort that repeats training patients, under the same ids or new ones."""
    time = test.time * convert(1, test.time_unit, training.time_unit)
    copy = len(test) == len(training) and np.allclose(
        np.sort(training.time), np.sort(time), 1e-9, 0
    )
    if copy or _same_under_ids(training, test, time) or _same_by_content(training, test, time):
        raise DataError(
            "The test cohort repeats patients of the training cohort, so it is not held out. "
            "Remove them from one of the two, or cross-validate instead."
        )


def _same_under_ids(training: Cohort, test: Cohort, time: Floats) -> bool:
    """Two hospitals may well reuse ids, and censored patients often share their last day."""
    row = pd.Index(training.ids.astype(str)).get_indexer(pd.Index(test.ids.astype(str)))
    telling = (row >= 0) & (test.status > 0)
    same = np.isclose(training.time[row], time, 1e-9, 0) & (training.status[row] > 0)
    return bool(telling.sum() >= LEAST_REPEATS and same[telling].mean() > 0.9)


def _same_by_content(training: Cohort, test: Cohort, time: Floats) -> bool:
    """By the time of the event and the numeric covariates, where those tell patients apart."""
    numeric = [
        name
        for name in training.covariates
        if name in test.covariates
        and not (levels_of(training.patients[name]) or levels_of(test.patients[name]))
    ]

    def events(cohort: Cohort, time: Floats) -> "pd.Series[int]":
        # Single precision forgives the rounding of a change of unit or of file.
        rows = cohort.patients[numeric].assign(time=time)[cohort.status > 0].astype("float32")
        return pd.util.hash_pandas_object(rows, index=False)

    ours, theirs = events(training, training.time), events(test, time)
    if len(ours) < EVENTS_TO_JUDGE or ours.duplicated(keep=False).mean() > 0.02:
        return False
    repeats = theirs[theirs.isin(ours)].nunique()
    return repeats >= max(2 * LEAST_REPEATS, min(len(ours), len(theirs)) / 5, len(theirs) / 10)
