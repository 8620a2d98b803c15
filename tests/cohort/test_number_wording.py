import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynpred_core.cohort.wording import counted, exact, number


@pytest.mark.parametrize(
    ("value", "words"),
    [(7.355, "7.355"), (140.5, "140.5"), (53.71389, "53.7"), (1234.5678, "1,235"), (100, "100"),
     (999.7123, "1,000"), (0.0000123456, "0.0000123"), (-0.0, "0"), (-2.5, "-2.5"),
     (np.float64(0.1) + 0.2, "0.3"), (3e15, "3e+15"), (np.nan, "nan")],
)  # fmt: skip
def test_recorded_values_keep_their_digits_and_computed_ones_do_not(value, words):
    assert number(value) == words


@given(st.floats(-1e11, 1e11))
def test_a_number_reads_back_to_its_precision(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=5e-3)
    assert float(exact(value).replace(",", "")) == pytest.approx(value, rel=5e-6)


def test_counts_agree_with_their_noun():
    assert [counted(n, "visit") for n in (0, 1, 1200)] == ["0 visits", "1 visit", "1,200 visits"]
