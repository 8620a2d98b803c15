import pytest

import dynpred_core as dp
from dynpred_core.cohort.causes import cause_code, same_cause, same_outcome

LIVER, SWAPPED = {1: "death", 2: "transplant"}, {1: "Transplant", 2: "Death"}


@pytest.mark.parametrize(
    ("cause", "given", "among", "code"),
    [
        (2, SWAPPED, LIVER, 1),
        ("2", SWAPPED, LIVER, 1),
        (" death", SWAPPED, LIVER, 1),
        ("transplant", {}, LIVER, 2),  # a list of current patients names no outcome
        (2, {}, LIVER, 2),
        (2, {1: "cause 1", 2: "cause 2"}, LIVER, 2),
        (2, LIVER, {1: "cause 1", 2: "cause 2"}, 2),
        (1, {1: "died"}, {3: "death"}, 3),
        ("death", {1: "death"}, {1: "relapse"}, None),
        (1, {1: "graft", 2: "died"}, LIVER, None),
        (1, {1: "cause 1", 2: "death"}, LIVER, None),  # death is spoken for
        (1, SWAPPED, {1: "death"}, None),
    ],
)
def test_the_name_decides_and_the_code_only_without_one(cause, given, among, code):
    assert same_cause(cause, given, among) == code


def test_an_unknown_cause_is_refused_with_the_choices():
    assert [cause_code(each, SWAPPED) for each in ("death", 1, None)] == [2, 1, None]
    with pytest.raises(dp.DataError, match=r"no cause 'stroke'.*death \(1\), transplant \(2\)"):
        cause_code("stroke", LIVER)


def test_a_composite_outcome_is_the_same_however_it_is_split():
    assert same_outcome(["recurrence", "death"], ["Death or recurrence"])
    assert not same_outcome(["death"], ["death or recurrence"])


def test_a_cohort_remembers_what_it_censors(pbc):
    assert pbc.censor(["transplant"]).description == pbc.censor([2]).description
    assert pbc.censor([2]).censor([1]).description.censored_causes == ("transplant", "death")
