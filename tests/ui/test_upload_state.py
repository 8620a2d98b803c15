from dynpred_core.reading import Upload, guess_layout
from dynpred_core.ui.upload.state import Pending
from tests.reading.files import upload

TEXT = "id,years,status,stroke,grade\n" + "".join(
    f"{k},{k + 1},{k % 3},{k % 2},{k % 4}\n" for k in range(30)
)


def pending(saved=None):
    return Pending("upload", Upload(upload(TEXT)), saved, {})


def test_likely_answers_are_filled_in_but_still_asked():
    read = pending()
    assert [question.keyword for question in read.asked.questions] == ["status"]
    assert read.cohort().description.causes == {1: "cause 1", 2: "cause 2"}


def test_answers_lapse_with_their_columns_role():
    read = pending()
    read.add("status", {"cohort: status": {"0": "censored", "1": "death", "2": "censored"}})
    read.add("levels", {"grade": ["3", "2"]})
    assert read.layout.levels["grade"] == ("3", "2", "0", "1")
    read.add("roles", {"stroke": "status", "grade": "ignore"})
    assert (read.problem, read.cohort().description.causes) == ("", {1: "stroke"})


def test_an_answer_that_cannot_be_used_changes_nothing():
    read = pending()
    before = read.layout
    read.add("roles", {"years": "status"})
    assert "cannot be the status" in read.problem
    assert read.layout == before


def test_a_layout_that_does_not_fit_gives_way_to_the_guess():
    read = pending(guess_layout(upload("patient,days,dead\n1,2,1\n")))
    assert "layout was not used" in read.problem
    assert len(read.cohort()) == 30


def test_a_code_is_answered_and_lapses_when_its_column_is_no_number():
    read = Pending("upload", Upload(upload(TEXT + "30,1,0,0,999\n")), None, {})
    assert "codes" in [question.keyword for question in read.layout.questions]
    read.add("codes", {"grade": {999: "real"}})
    assert read.cohort().patients["grade"].max() == 999
    read.add("levels", {"grade": ["0", "1"]})
    assert (read.problem, read.layout.codes) == ("", {})
