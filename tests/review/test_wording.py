import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynpred_core.cohort.units import rough_duration
from dynpred_core.review.case import Case
from dynpred_core.review.explanation import Breakdown
from dynpred_core.review.headline import movement
from dynpred_core.review.wording import day_labels


@pytest.mark.parametrize(
    ("time", "words"),
    [(0.939, "0.9 years"), (4.99, "5.0 years"), (1, "1 year"), (0.25, "0.25 years"),
     (0.0383, "0.04 years"), (45.6, "46 years")],
)  # fmt: skip
def test_observed_times_are_rounded_as_people_say_them(time, words):
    assert rough_duration(time, "years") == words


@given(st.lists(st.integers(0, 3000), unique=True, min_size=1))
def test_close_days_keep_names_of_their_own(pbc, days):
    labels = day_labels(Case.of(pbc, 2), [day / 3652.5 for day in days])
    numbers = [float(re.match(r"[\d.]*", name)[0] or 0) for name in labels.values()]
    assert len(set(numbers)) == len(days)


def test_a_visit_never_shares_its_time_with_the_round_day_beside_it(pbc):
    case = Case.new(pbc).with_visit(0.99, {"bili": 1})
    labels = day_labels(case, [0, 0.99, 1, 2])
    assert [*labels.values()] == ["entry", "0.99 years · visit", "1.00 years", "2 years"]


def test_a_large_part_against_the_move_is_named(pbc):
    parts = {"label": ["Time", "Admission"], "detail": ["2 years", "today"], "change": [-0.2, 0.1]}
    words = movement(Breakdown(0.3, 0.2, pd.DataFrame(parts)), Case.of(pbc, 2))
    assert words.endswith("Main reason: Time (2 years). Pushing the other way: Admission (today).")
