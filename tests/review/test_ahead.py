"""What happens next, in counts of 100 and on a worklist; and an event as the outcome."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.cohort.wording import in_hundred
from dynpred_core.review.ahead import Prospects, ahead_in_words, prospects, state_cells
from tests.models.multistate.chains import STATES, cohort_of, markov_tables

ILLNESS_DEATH = np.array([[0.25, 0.06], [0, 0.4]])


@pytest.fixture(scope="module")
def cohort():
    return cohort_of(*markov_tables(300, ILLNESS_DEATH))


@pytest.fixture(scope="module")
def model(cohort):
    return dp.fit("multistate", cohort)


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3).filter(lambda shares: sum(shares) > 0.01))
def test_the_counts_sum_to_100_and_keep_the_headlines_risk(model, shares):
    chances = np.divide(shares, sum(shares))
    states = pd.DataFrame({"state": [*STATES[:2], "death"], "probability": chances})
    found = Prospects(model, "five years", states, pd.DataFrame({"type": ["fall"]}))
    counts = found.at_end["count"].to_numpy()
    assert np.abs(counts - 100 * chances).max() <= 1 and counts[-1] == in_hundred(chances[-1])
    assert sum(map(int, re.findall(r"\d+", ahead_in_words(found))[1:])) == 100


def test_the_sentence_starts_from_the_present_state(model, cohort):
    well = dp.Case.new(cohort)
    free, after = (ahead_in_words(prospects(model, c, 1, 3)) for c in (well, well.with_event(1)))
    assert re.search(
        r"\d+ are alive without fall, \d+ are alive after fall and \d+ have died", free
    )
    assert "without" not in after
    assert prospects(model, well, 7, 3) is None


def test_a_worklist_ranks_those_who_can_still_have_the_event(model, cohort):
    table = dp.worklist(model, cohort, 1, event="fall").dropna(subset="risk")
    assert set(table["outcome"]) == {"fall"} and not table["id"].isin(cohort.events["id"]).any()
    expected = model.expected_events(cohort, table[["id", "landmark"]], window=1)["chance"]
    assert table["risk"].to_numpy() == pytest.approx(expected)
    with pytest.raises(dp.DataError, match="Choose from: fall"):
        dp.worklist(model, cohort, 1, event="stroke")


def test_a_model_of_the_first_event_gives_no_risk_to_one_who_has_had_it(cohort):
    model = dp.fit("cox", cohort.ending_at(["fall"]))
    assert not dp.worklist(model, cohort, 1)["id"].isin(cohort.events["id"]).any()
    assert len(model.predict(cohort, 0, [1])) == len(cohort)
    with pytest.raises(dp.DataError, match=r"already had fall.*ending_at\(\['fall'\]\)"):
        model.predict(cohort, 2, [3])


def test_a_state_is_never_labelled_as_if_it_were_the_chance_of_an_event(model, cohort):
    cells = state_cells(prospects(model, dp.Case.new(cohort), 1, 3))
    assert list(cells) == ["Alive without fall", "Alive after fall", "Death"]
