import pytest

import dynpred_core as dp
from benchmarks.cohorts import registry
from dynpred_core.models.registry import KINDS
from dynpred_core.ui import effort
from dynpred_core.ui.fitting import suitable_specs


@pytest.mark.parametrize(
    "size, kinds",
    [(300, list(KINDS)), (6_000, list(KINDS)[:-1]), (30_000, ["cox", "landmark"])],
)
def test_a_larger_cohort_starts_with_fewer_kinds_and_says_why(size, kinds):
    cohort = dp.Cohort.from_tables(*registry(size, 0, covariates=1, markers=1, visits=2))
    assert [spec.kind for spec in suitable_specs(cohort)] == kinds
    said = f"With {size:,} patients" in effort.preselection_in_words(cohort)
    assert said == (kinds != list(KINDS))


@pytest.mark.parametrize(
    "fraction, seconds, words",
    [
        (0.5, 2, ""),
        (0, 60, ""),
        (0.5, 20, "a minute or so left"),
        (0.25, 60, "about 3 minutes left"),
        (0.01, 120, "about 3 hours left"),
    ],
)
def test_the_time_left_follows_the_pace_so_far(fraction, seconds, words):
    assert effort.time_left(fraction, seconds) == words
