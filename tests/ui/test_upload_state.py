from dynpred_core.reading import Upload, guess_layout
from dynpred_core.ui.upload.state import Pending
from tests.reading.files import upload

TEXT = "id,years,status,stroke,grade\n" + "".join(
    f"{k},{k + 1},{k % 3},{k % 2},{k % 4}\n" for k in range(30)
)


def pending(saved=None, text=TEXT):
    return Pending("upload", Upload(upload(text)), saved, {})


def test_a_question_is_answered_in_a_click_and_can_be_answered_anew():
    read = pending()
    [(question, chosen)] = read.questions
    assert (question.keyword, chosen) == ("status", None)
    for place, censored in ((0, 0), (1, 2)):
        read.choose(question, place)
        assert read.questions == [(question, place)]
        assert read.cohort().status[censored] == 0


def test_answers_lapse_with_their_columns_role():
    read = pending()
    read.choose(read.layout.questions[0], 0)
    read.adder("levels", "grade")(["3", "2"])
    read.answer("time_unit", "months")
    assert read.layout.levels["grade"] == ("3", "2", "0", "1")
    read.adder("roles", "stroke")("status")
    read.adder("roles", "grade")("ignore")
    assert (read.problem, read.cohort().description.causes) == ("", {1: "stroke"})
    assert (read.layout.time_unit, "levels" in read.answers) == ("months", False)


def test_an_answer_that_cannot_be_used_changes_nothing():
    read = pending()
    before = read.layout
    read.adder("roles", "years")("status")
    assert "cannot be the status" in read.problem
    assert read.layout == before


def test_a_fault_that_no_keyword_answers_leaves_the_roles_open_to_change():
    read = pending(
        text="id,days,dead,x\n" + "".join(f"{k},5,1,({k})\n" for k in range(4)) + "9,6,0,3\n" * 50
    )
    assert "in brackets" in read.layout.questions[0].text
    read.adder("roles", "x")("ignore")
    assert len(read.cohort()) == 5


def test_a_layout_that_does_not_fit_gives_way_to_the_guess():
    read = pending(guess_layout(upload("patient,days,dead\n1,2,1\n")))
    assert "layout was not used" in read.problem
    assert read.layout.tables[0].having("follow_up") == ["years"]


def test_a_code_is_answered_and_lapses_when_its_column_is_no_number():
    read = pending(text=TEXT + "30,1,0,0,999\n")
    read.choose(read.layout.questions[0], 0)
    read.adder("codes", "grade", 999)("real")
    assert read.cohort().patients["grade"].max() == 999
    read.adder("levels", "grade")(["0", "1"])
    assert (read.problem, read.layout.codes) == ("", {})


def test_corrections_follow_a_renamed_column():
    read = pending()
    read.choose(read.layout.questions[0], 0)
    read.adder("recode", "grade", "3")("2")
    read.adder("rename", "grade")("Grade")
    assert (read.problem, read.cohort().patients["Grade"].max()) == ("", 2)
