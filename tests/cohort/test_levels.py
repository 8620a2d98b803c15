import pandas as pd
import pytest

from dynpred_core.cohort.cohort import Cohort, levels_of


@pytest.mark.parametrize(
    "levels",
    [
        ("none", "mild", "severe"),
        ("placebo", "drug"),
        ("<5", "5-9", "10+"),
        ("NonTreated", "Met"),
        ("1", "IIa", "IIb", "3", "IV"),
    ],
)
def test_text_takes_its_natural_order_and_a_category_keeps_its_own(levels):
    own = pd.Categorical(levels, levels[::-1])
    table = {"id": range(len(levels)), "time": 1, "status": 1, "text": levels[::-1], "own": own}
    patients = Cohort.from_tables(pd.DataFrame(table)).patients
    assert (levels_of(patients["text"]), levels_of(patients["own"])) == (levels, levels[::-1])
