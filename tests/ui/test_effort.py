import pytest

import dynpred_core as dp
from benchmarks.cohorts import registry
from dynpred_core.models.kinds import KINDS
from dynpred_core.ui import effort
from dynpred_core.ui.fitting import suitable_specs


def cohort_of(size):
    return dp.Cohort.from_tables(*registry(size, 0, covariates=1, markers=1, visits=2))


def test_a_small_cohort_gets_every_kind_and_no_warning():
    cohort = cohort_of(300)
    specs = suitable_specs(cohort)
    assert [spec.kind for spec in specs] == list(KINDS)
    assert effort.wait_in_words(specs, cohort, 200) == ""


@pytest.mark.parametrize("size", [30_000, 150_000])
def test_a_large_cohort_keeps_the_quick_kinds_and_says_why(size):
    cohort = cohort_of(size)
    specs = suitable_specs(cohort)
    kinds = {spec.kind for spec in specs}
    assert {"cox", "landmark"} <= kinds and not {"ensemble", "tvjhcm"} & kinds
    words = effort.preselection_in_words(cohort)
    assert f"With {size:,} patients" in words and "Ensemble (" in words
    assert "more for their bands" in effort.wait_in_words(specs, cohort, 200)
