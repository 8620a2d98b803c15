import pytest

import dynpred_core as dp
from benchmarks.cohorts import registry
from dynpred_core.models.registry import KINDS
from dynpred_core.ui import effort
from dynpred_core.ui.fitting import suitable_specs


@pytest.mark.parametrize(
    "size, kinds",
    [(300, list(KINDS)), (6_000, ["cox", "landmark", "ensemble"])],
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


@pytest.mark.parametrize(
    "size, order",
    [
        (300, ["landmark", "cox", "joint", "ensemble"]),
        (300, ["cox", "ensemble"]),
        (300, ["cox", "backward"]),
        (6_000, ["cox", "landmark", "ensemble"]),
    ],
)
def test_the_first_model_is_never_a_slow_one(size, order):
    specs = effort.in_order([dp.Spec(kind) for kind in order[::-1]], range(size))
    assert [spec.kind for spec in specs] == order
