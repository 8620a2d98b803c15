import pytest

from dynpred_core.errors import DataError
from dynpred_core.reading import Layout, guess_layout
from tests.reading.files import read, repairs, rows, upload

HEADER = "patient,futime,status,arm,time,hb\n"
FIRST = HEADER + "Ann,30,2,b,0,12\nAnn,30,2,b,6,11\nBob,40,1,a,0,14\nBob,40,1,a,6,15\n"
ANSWERS = {"status": {1: "censored", 2: "death"}, "time_unit": "months"}


@pytest.fixture(scope="module")
def layout():
    return guess_layout(upload(FIRST), **ANSWERS)


def test_open_questions_are_listed_and_can_be_answered_in_the_json():
    asked = guess_layout(upload(FIRST))
    assert [question.keyword for question in asked.questions] == ["status", "time_unit"]
    text = asked.to_json().replace('"1": "?"', '"1": "alive"').replace('"2": "?"', '"2": "dead"')
    assert read(FIRST, layout=text.replace("?", "months")).status.tolist() == [1, 0]


def test_a_layout_survives_json_and_names_no_patient(layout, tmp_path):
    assert Layout.from_json(layout.to_json()) == layout
    assert "Ann" not in layout.to_json()
    layout.save(tmp_path / "layout.json")
    assert read(FIRST, layout=tmp_path / "layout.json").time_unit == "months"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "Cy,3,1,b,3,9\n",
        HEADER + "Cy,,,b,3,9\n",
        "patient,arm,time,hb\nCy,b,3,9\n",
        "HB;Time;ARM;Status;FUTIME;Patient;ward\n9;3;B;1;3;Cy;east\n",
    ],
)
def test_next_months_export_reads_the_same_way(layout, text):
    cohort = read(("march", text), layout=layout)
    assert (rows(cohort.patients), rows(cohort.visits)) == ([("Cy", 3, 0, "b")], [("Cy", 3, 9)])
    assert cohort.patients["arm"].cat.categories.tolist() == ["a", "b"]
    assert (cohort.markers, cohort.description.causes) == (("hb",), {1: "death"})


def test_patients_without_an_outcome_are_counted(layout):
    assert repairs(read(HEADER + "Cy,,,b,3,9\n", layout=layout)) == {
        "Patients with no status": 1,
        "Event-free patients with no follow-up time": 1,
    }


def test_current_patients_need_no_outcome():
    cohort = read("id,month,age,hb\n1,0,60,12\n1,6,60,11\n", all_event_free=True)
    assert (rows(cohort.patients), cohort.markers) == ([(1, 6, 0, 60)], ("hb",))


def test_what_a_layout_does_not_know_is_not_guessed(layout):
    with pytest.raises(DataError, match="meaning of '3'"):
        read(HEADER + "Cy,3,3,b,3,9\n", layout=layout)
    with pytest.raises(DataError, match="lacks 'status'"):
        read(FIRST.replace("status", "result"), layout=layout)


def test_a_table_of_events_may_be_empty_but_not_absent():
    patients = "id,years,dead\n1,2,1\n"
    layout = read(patients, ("events", "id,year\n1,1\n")).description.layout
    assert read(patients, "id,year\n", layout=layout).events.empty
    with pytest.raises(DataError, match="table like 'events'"):
        read(patients, layout=layout)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"layout": "{]"}, "not a layout"),
        ({"layout": "nowhere.json"}, "cannot be opened"),
        ({"roles": {"hgb": "marker"}}, "no column 'hgb'"),
        ({"roles": {"hb": "lab"}}, "no role 'lab'"),
        ({"unit": "days"}, "no keyword 'unit'"),
        ({"status": "dead"}, "must be a dict"),
    ],
)
def test_faulty_answers_are_named(given, message):
    with pytest.raises(DataError, match=message):
        read(FIRST, **given)


@pytest.mark.parametrize(
    "text",
    [
        "id,month,age,HB\n1,6,60,12\n",
        "id,month,fu_months,dead,age,hb\n1,6,6,0,60,12\n",
        "id,month,age,hb\n1,0,60,12\n1,6,60,12\n",
    ],
)
def test_a_models_markers_are_markers_even_where_they_do_not_vary(text):
    cohort = read(text, all_event_free=True, markers=["hb", "crp"])
    assert (rows(cohort.patients), rows(cohort.visits)[-1]) == ([(1, 6, 0, 60)], (1, 6, 12))
    assert cohort.markers == ("hb",)
