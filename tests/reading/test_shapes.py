import pytest

from dynpred_core.errors import DataError
from dynpred_core.export import csv_bytes
from dynpred_core.reading import read_cohort
from dynpred_core.ui.upload.templates import TEMPLATES
from tests.reading.files import read, repairs, rows, upload


def test_the_cohorts_own_tables_need_only_their_unit():
    cohort = read(
        "id,time\n2,0.5\n",
        "id,time,sbp\n1,0,120\n2,0,130\n",
        "id,time,status,age\n1,2,0,60\n2,1,1,70\n",
        time_unit="years",
    )
    assert rows(cohort.patients) == [(1, 2, 0, 60), (2, 1, 1, 70)]
    assert rows(cohort.visits) == [(1, 0, 120), (2, 0, 130)]
    assert rows(cohort.events) == [(2, 0.5)]
    assert cohort.time_unit == "years"
    assert cohort.repairs == ()


def test_the_templates_read_as_they_are():
    cohort = read_cohort(*(upload(csv_bytes(t), f"{name}.csv") for name, t in TEMPLATES.items()))
    assert (len(cohort), len(cohort.visits), cohort.repairs) == (3, 5, ())
    assert cohort.event_types == ("heart attack", "stroke")


def test_separate_tables_with_other_id_names_and_one_name_for_two_things():
    cohort = read(
        "patnr,months,dead,weight\nA,20,1,70\nB,30,0,80\nC,9,0,60\n",
        ("labs", "who,months,weight\nA,0,71\nA,6,69\nB,0,81\nZ,0,50\n"),
    )
    assert (cohort.covariates, cohort.markers) == (("weight_baseline",), ("weight",))
    assert repairs(cohort) == {"Patients who are not in labs": 1, "Visits of unknown patients": 1}


def test_tables_from_two_sites_are_stacked():
    cohort = read("id,years,dead,age\n1,2,1,60\n", "id,years,dead,age\n2,3,0,50\n")
    assert rows(cohort.patients) == [(1, 2, 1, 60), (2, 3, 0, 50)]


def test_covariates_and_outcomes_in_tables_of_their_own():
    cohort = read("id,age\n1,60\n2,50\n9,40\n", "id,years,dead\n2,3,0\n1,2,1\n")
    assert rows(cohort.patients) == [(2, 3, 0, 50), (1, 2, 1, 60)]
    assert repairs(cohort) == {"Ids in t0 with no follow-up": 1}


def test_a_value_column_is_named_after_its_table():
    patients = "id,years,dead\n1,2,1\n"
    cohort = read(patients, ("sbp", "id,year,value\n1,0,120\n"), ("ldl", "id,year,value\n1,0,3\n"))
    assert (cohort.markers, rows(cohort.visits)) == (("sbp", "ldl"), [(1, 0, 120, 3)])


def test_long_table_with_time_and_Time():
    text = "id,time,Time,death,arm,pro,late\n1,0,2,1,a,50,\n1,1,2,1,a,40,7\n2,0,3,0,b,90,\n"
    cohort = read(text, time_unit="years")
    assert rows(cohort.patients) == [(1, 2, 1, "a"), (2, 3, 0, "b")]
    assert cohort.markers == ("pro", "late")  # measured once, but not known at entry


def test_a_table_without_ids_has_a_patient_a_row():
    assert rows(read("days,dead,age\n5,1,60\n9,0,50\n").patients) == [(1, 5, 1, 60), (2, 9, 0, 50)]


INTERVALS = "id,start,stop,{}\n1,0,2,{}\n1,2,5,{}\n2,0,4,{}\n"


@pytest.mark.parametrize(
    ("columns", "answers"),
    [
        (("event,death", "1,0", "0,1", "0,0"), {}),
        (("event,death", "1,1", "0,1", "0,0"), {}),
        (("status", "admission", "death", "censored"), {}),
        (("status", 1, 2, 0), {"status": {0: "censored", 1: "recurrent event", 2: "death"}}),
    ],
)
def test_start_stop_rows(columns, answers):
    cohort = read(INTERVALS.format(*columns), time_unit="months", **answers)
    assert (rows(cohort.patients), rows(cohort.events)) == ([(1, 5, 1), (2, 4, 0)], [(1, 2)])


def test_interval_markers_date_from_the_start_and_the_length_is_no_marker():
    cohort = read(INTERVALS.format("death,crp,span", "0,7,2", "1,9,3", "0,5,4"), time_unit="days")
    assert rows(cohort.visits) == [(1, 0, 7), (1, 2, 9), (2, 0, 5)]


def test_holes_and_overlaps_are_reported():
    text = "id,start,stop,death\n1,0,2,0\n1,3,5,1\n2,0,4,0\n2,3,6,0\n"
    assert repairs(read(text, time_unit="days")) == {
        "Intervals that start after a hole": 1,
        "Intervals that overlap the one before": 1,
    }


@pytest.mark.parametrize("more", ["", "1,2,5,1\n"])
def test_a_first_interval_that_starts_late_is_late_entry(more):
    cohort = read(f"id,start,stop,death\n1,0,2,0\n{more}2,1,4,1\n", time_unit="days")
    assert cohort.patients["entry"].tolist() == [0, 1]


def test_wide_table():
    cohort = read(
        "id,years,dead,cd4,cd8,sbp_baseline,sbp_6m,sbp_month12,event1,event2\n"
        "1,2,1,5,6,120,125,,0.5,1.5\n2,3,0,7,8,130,,135,,\n"
    )
    assert cohort.covariates == ("cd4", "cd8")
    assert rows(cohort.visits) == [(1, 0, 120), (1, 0.5, 125), (2, 0, 130), (2, 1, 135)]
    assert rows(cohort.events) == [(1, 0.5), (1, 1.5)]


def test_wide_visits_with_their_own_times_or_none():
    cohort = read("id,fu_days,dead,day_1,hb_1,day_2,hb_2\n1,90,1,0,12,31,11\n2,50,0,2,14,,\n")
    assert rows(cohort.visits) == [(1, 0, 12), (1, 31, 11), (2, 2, 14)]
    text = "id,years,dead,hb_v0,hb_v1\n1,2,1,12,11\n"
    with pytest.raises(DataError, match=r"When were 'hb_v1' measured.*times="):
        read(text)
    assert rows(read(text, times={"hb_v1": 0.25}).visits) == [(1, 0, 12), (1, 0.25, 11)]


def test_one_row_a_test():
    patients = "id,entry_date,last_contact,dead\n1,2020-01-01,2021-01-01,1\n"
    tests = """
        id,date,test,value,unit
        1,2020-01-01,Hb,12,g/dl
        1,2020-01-01,HB,14,g/dl
        1,2020-01-01,oedema,no,
        1,2020-01-11,Hb,<5,g/dl
        1,2020-01-11,Hb,<5,g/dl
    """
    cohort = read(patients, tests, time_unit="days")
    assert rows(cohort.visits) == [(1, 0, 13, "no"), (1, 10, 5, None)]
    with pytest.raises(DataError, match="'Hb' comes in g/dl and in g/l"):
        read(patients, tests + "    1,2020-02-01,Hb,120,g/l\n")


REDCAP = """
    record_id,redcap_repeat_instrument,redcap_repeat_instance,enrol_date,age,last_contact,died,lab_date,hb,adm_date,labs_complete
    1,,,2020-01-01,60,2020-03-01,1,,,,
    1,labs,1,,,,,2020-01-01,12,,2
    1,labs,2,,,,,2020-01-21,11,,2
    1,admissions,1,,,,,,,2020-02-01,
    2,,,2020-01-01,50,2020-01-31,0,,,,
"""


def test_redcap_export():
    cohort = read(REDCAP, time_unit="days")
    assert rows(cohort.patients) == [(1, 60, 1, 60), (2, 30, 0, 50)]
    assert (rows(cohort.visits), rows(cohort.events)) == ([(1, 0, 12), (1, 20, 11)], [(1, 31)])
    header, *_, last = REDCAP.strip("\n").split("\n")
    later = read(f"{header}\n{last}\n", layout=cohort.description.layout)
    assert rows(later.patients) == [(2, 30, 0, 50)]


@pytest.mark.parametrize(
    "dates",
    [
        ("2020-01-15", "2020-02-14", "2020-03-15"),
        ("15/01/2020", "14/02/2020", "15/03/2020"),
        ("1/15/20", "2/14/20", "3/15/20"),
        ("15JAN2020", "14 February 2020", '"Mar 15, 2020"'),
        ("2020-01-15 23:00:00", "2020-02-14T23:00", "15 Mar 2020 11:00 PM"),
        (43845, 43875, 43905),
        (20200115, 20200214, 20200315),
    ],
)
def test_dates_with_death_and_last_contact_in_two_columns(dates):
    text = "id,entry date,date of death,last seen\n1,{0},{1},\n2,{0},,{2}\n3,{0},{1},{2}\n"
    cohort = read(text.format(*dates), time_unit="days")
    assert rows(cohort.patients) == [(1, 30, 1), (2, 60, 0), (3, 30, 1)]
    assert cohort.description.causes == {1: "death"}


def test_day_and_month_are_never_guessed():
    text = "id,entry,last contact,dead\n1,01/02/2020,01/03/2020,1\n"
    with pytest.raises(DataError, match="date_order='day first'"):
        read(text)
    for order, days in (("day first", 29), ("month first", 1)):
        assert read(text, date_order=order, time_unit="days").time == [days]


def test_a_date_of_death_must_agree_with_the_status():
    text = "id,dob,surgery_date,death_date,last_fu_date,status\n"
    text += "1,1960-01-01,2020-01-01,2020-01-11,2020-01-05,dead\n"
    text += "2,1970-01-01,2020-01-01,,2020-01-21,alive\n"
    assert rows(read(text, time_unit="days").patients) == [(1, 10, 1, 60), (2, 20, 0, 49.998631)]
    with pytest.raises(DataError, match="Patient 3 has a time in 'death_date'"):
        read(text + "3,1970-01-01,2020-01-01,2020-01-21,2020-01-21,alive\n")


def test_two_dates_that_could_be_the_entry_are_asked_about():
    text = (
        "id,diagnosis_date,surgery_date,last_contact,dead\n1,2019-01-01,2020-01-01,2020-01-11,1\n"
    )
    with pytest.raises(DataError, match="date of entry"):
        read(text)
    assert read(text, roles={"surgery_date": "entry"}, time_unit="days").time == [10]


def test_times_in_two_units_are_converted():
    cohort = read("id,fu_years,dead\n1,2,1\n", "id,month,hb\n1,0,12\n1,6,11\n")
    assert (cohort.time_unit, cohort.visits["time"].tolist()) == ("years", [0, 0.5])


def test_each_table_of_events_is_a_type():
    strokes, bleeds = ("strokes", "id,year\n1,0.5\n"), ("bleeds", "id,year\n1,1.5\n")
    cohort = read("id,years,dead\n1,2,1\n", strokes, bleeds)
    assert rows(cohort.events) == [(1, 0.5, "strokes"), (1, 1.5, "bleeds")]


def test_the_outcome_is_paired_with_its_own_time():
    cohort = read("id,pfs_months,pfs_status,os_months,os_status\n1,3,1,9,1\n2,4,1,12,0\n")
    assert rows(cohort.patients[["time", "status"]]) == [(9, 1), (12, 0)]
    assert (cohort.covariates, rows(cohort.events)) == ((), [(1, 3, "pfs"), (2, 4, "pfs")])


def test_a_flag_on_last_rows_is_asked_about_and_never_a_marker():
    with pytest.raises(DataError, match="'z' is set only on last rows"):
        read(INTERVALS.format("event,z", "1,0", "0,1", "0,0"), time_unit="days")


def test_visits_with_no_recognised_time_are_asked_about():
    text = "id,years,dead,when,hb\n1,2,1,0,9\n1,2,1,1,8\n2,3,0,0,7\n2,3,0,2,6\n"
    with pytest.raises(DataError, match="visit_time"):
        read(text)
    assert rows(read(text, roles={"when": "visit_time"}).visits)[-1] == (2, 2, 6)


def test_another_event_with_its_own_time_is_no_predictor():
    cohort = read("id,years,dead,stroke,stroke_time,age\n1,2,1,1,1,60\n2,3,0,0,3,50\n")
    assert (cohort.covariates, rows(cohort.events)) == (("age",), [(1, 1, "stroke")])
