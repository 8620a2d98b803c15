"""Who is held out, and the checks that they really are new to the model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.fingerprint import Fingerprint, rounding_of
from dynpred_core.cohort.folds import deal_folds
from dynpred_core.cohort.units import convert
from dynpred_core.cohort.wording import counted
from dynpred_core.errors import DataError
from dynpred_core.settings import check_whole

SPLITS = limits.Limit(1_000, "folds or splits")
EXTERNAL = "external validation"
LEAST_REPEATS = 5
BUCKETS = 2**20  # with both cohorts at hand, a fingerprint can be all but exact
PARTS = 20  # a random split holds out so many twentieths of the patients


@dataclass(frozen=True, eq=False)
class Scheme:
    held: list[Bools]  # for each fold or split, the scored patients who are held out
    name: str
    parts: str = "folds"
    labels: tuple[str, ...] = ()  # of sites or periods, which are also scored one by one
    training: list[Bools] | None = None  # for each part, if not everyone else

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

    def learners(self, part: int) -> Bools:
        """The patients whom the models of a part are fitted to."""
        return ~self.held[part] if self.training is None else self.training[part]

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
        labels = deal_folds(cohort.content_order, folds, seed)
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
    order, seeds = cohort.content_order, np.random.SeedSequence(seed).generate_state(splits)
    return [deal_folds(order, PARTS, int(each)) < round(test_share * PARTS) for each in seeds]


def check_disjoint(training: Cohort, test: Cohort) -> None:
    """Refuse a test cohort that repeats training patients, under any ids, unit or rounding."""
    time = test.time * convert(1, test.time_unit, training.time_unit)
    slack = max(rounding_of(time), rounding_of(training.time)) + 1e-9 * training.time.max()
    columns = {*training.covariates, *training.markers} & {*test.covariates, *test.markers}
    if (
        _same_follow_up(training, test, time, slack)
        or _same_under_ids(training, test, time, slack)
        or Fingerprint.of(training, columns, BUCKETS).is_in(test)
    ):
        raise DataError(
            "The test cohort repeats patients of the training cohort, so it is not held out. "
            "Remove them from one of the two, or cross-validate instead."
        )


def _same_follow_up(training: Cohort, test: Cohort, time: Floats, slack: float) -> bool:
    if len(test) != len(training):
        return False
    gaps = np.sort(time) - np.sort(training.time)
    same_events = np.count_nonzero(test.status) == np.count_nonzero(training.status)
    # Rounding keeps the order of the times, and moves them all within one step.
    rounded = same_events and max(np.ptp(gaps), np.abs(gaps).max()) <= slack
    return bool(rounded or np.abs(gaps).max() <= 1e-9 * time.max())


def _same_under_ids(training: Cohort, test: Cohort, time: Floats, slack: float) -> bool:
    """Two hospitals may well reuse ids, and censored patients often share their last day."""
    row = pd.Index(training.ids.astype(str)).get_indexer(pd.Index(test.ids.astype(str)))
    telling = (row >= 0) & (test.status > 0)
    same = (np.abs(training.time[row] - time) <= slack) & (training.status[row] > 0)
    return bool(telling.sum() >= LEAST_REPEATS and same[telling].mean() > 0.9)
