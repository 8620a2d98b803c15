"""Small files with the headings and habits of hospital systems."""

import json

import pytest

from dynpred_core.errors import DataError
from dynpred_core.reading import guess_layout
from tests.reading.files import read, repairs, rows, upload

PATIENTS = """
    person_id,index_date,death_date,last_contact_date
    1,2019-01-01,2019-04-11,2019-04-01
    2,2019-01-01,,2019-07-20
"""
OUTCOMES = [(1, 100, 1), (2, 200, 0)]


def outcomes(*texts):
    return [row[:3] for row in rows(read(*texts, time_unit="days").patients)]


@pytest.mark.parametrize(
    ("heading", "died", "alive"),
    [
        ("Status (0=dead; 1=alive)", 0, 1),
        ("Status (dead=0 alive=1)", 0, 1),
        ("Outcome (1: alive 2: dead)", 2, 1),
        ("Outcome (D=dead A=alive)", "D", "A"),
        ("Death (1=yes 0=no)", 1, 0),
        ("Died (1=yes 2=no)", 1, 2),
        ("Status (1=dead)", 1, 0),
        ("Alive", "No", "Yes"),
        ("RIP?", "Y", "n"),
        ("DTHFL", "Y", ""),
    ],
)
def test_a_heading_explains_its_codes(heading, died, alive):
    assert outcomes(f"id,days,{heading}\n1,100,{died}\n2,200,{alive}\n") == OUTCOMES


@pytest.mark.parametrize("heading", ["event_free", "survival", "Status (0=dead)"])
def test_a_one_that_may_mean_alive_is_asked_about(heading):
    with pytest.raises(DataError, match="meaning of"):
        read(f"id,days,{heading}\n1,100,0\n2,200,1\n", roles={heading: "status"})


def test_a_donor_is_not_the_patient():
    assert outcomes("id,days,donor,event\n1,100,Living,1\n2,200,Deceased,0\n") == OUTCOMES


@pytest.mark.parametrize(
    ("headings", "first", "second"),
    [
        ("RANDDT,DTHDT,LSTALVDT", "2019-04-11,2019-04-11", ",2019-07-20"),
        ("RFSTDTC,DTHDTC,RFENDTC", "2019-04-11,2019-04-11", ",2019-07-20"),
        ("entry,death_date,last_seen", "2019-04-11,[Not Available]", "1900-01-01,2019-07-20"),
        ("entry,death_date,last_seen", "2019-04-11,", "9999-12-31,2019-07-20"),
        ("entry,dead,last_fu,next_fu", "1,2019-04-11,2020-01-01", "0,2019-07-20,2020-01-01"),
        (
            "baseline,data_entry_date,dead,last_fu",
            "2019-02-01,1,2019-04-11",
            "2019-02-01,0,2019-07-20",
        ),
        (
            "randomised,registration_date,dead,last_fu",
            "2018-01-01,1,2019-04-11",
            "2018-01-01,0,2019-07-20",
        ),
    ],
)
def test_the_dates_that_bound_follow_up(headings, first, second):
    assert outcomes(f"id,{headings}\n1,2019-01-01,{first}\n2,2019-01-01,{second}\n") == OUTCOMES


def test_two_dates_of_entry_that_differ_are_asked_about():
    with pytest.raises(DataError, match=r"(?s)date of entry.*enrolled.*baseline_date"):
        read("id,enrolled,baseline_date,last_fu,dead\n1,2019-01-01,2019-02-01,2020-01-01,1\n")


def test_a_status_and_its_date_on_a_row_of_their_own():
    assert (
        outcomes("""
            study_id,enrol_date,visit_date,sbp,vital_status,status_date
            1,2019-01-01,2019-01-01,140,,
            1,,2019-02-01,150,,
            1,,,,Dead,2019-04-11
            2,2019-01-01,2019-01-01,120,,
            2,,,,Alive,2019-07-20
        """)
        == OUTCOMES
    )


@pytest.mark.parametrize(
    ("headings", "sodium", "potassium"),
    [
        ("COMPONENT_NAME,ORD_VALUE", "Na", "K"),
        ("measurement_concept_id,value_as_number", "3019550", "3023103"),
        ("Bloods,Level", "Na", "K"),
    ],
)
def test_different_tests_are_never_averaged(headings, sodium, potassium):
    cohort = read(
        PATIENTS,
        f"""
        person_id,Result Date,{headings}
        1,2019-01-01,{sodium},140
        1,2019-01-01,{potassium},4.2
        2,2019-01-01,{sodium},131
        """,
    )
    assert rows(cohort.visits[[sodium, potassium]]) == [(140, 4.2), (131, None)]


def test_one_dated_measurement_each_is_not_known_at_entry():
    echoes = "person_id,echo_date,lvef\n1,2019-01-31,40\n2,2019-01-21,55\n"
    assert rows(read(PATIENTS, echoes, time_unit="days").visits) == [(1, 30, 40), (2, 20, 55)]


def test_the_status_at_discharge_is_not_the_outcome():
    stays = "person_id,admission_date,status\n1,2019-01-11,Alive\n1,2019-04-01,Dead\n"
    cohort = read(PATIENTS, stays, time_unit="days")
    assert (rows(cohort.patients), rows(cohort.events)) == (OUTCOMES, [(1, 10), (1, 90)])


def column_file(*values, name="x"):
    lines = (f"{k},{k + 1},1,{value}" for k, value in enumerate(values))
    return "\n".join([f"id,days,dead,{name}", *lines])


def column(*values, name="x", **answers):
    cohort = read(column_file(*values, name=name), **answers)
    return [row[0] for row in rows(cohort.patients[[name]])], list(repairs(cohort))


@pytest.mark.parametrize(
    ("code", "others"),
    [
        (999, range(150, 190)),
        (999, range(100, 230)),
        (999, []),
        (-9, [0, 2, 1, 3, 4]),
    ],
)
def test_a_number_that_may_be_a_code_is_asked_about(code, others):
    with pytest.raises(DataError, match=f"{code} in 'x'.*codes={{'x': {{{code}: 'missing'}}}}"):
        column(code, *others)
    assert column(code, *others, codes={"x": {code: "real"}}) == ([code, *others], [])
    missing = [None, *others], ["Codes for a missing value in x"]
    assert column(code, *others, codes={"x": {code: "missing"}}) == missing


@pytest.mark.parametrize(
    ("codes", "others"),
    [([9] * 3, [0, 1] * 6), ([99] * 2, range(11, 40)), ([-1] * 2, range(20, 40))],
)
def test_a_short_code_is_doubted_only_in_a_heap(codes, others):
    with pytest.raises(DataError, match=f"{codes[0]} in 'x'"):
        column(*codes, *others)
    assert column(codes[0], *others)[0][0] == codes[0]


def test_a_code_beyond_doubt_is_missing_unless_it_is_called_real():
    assert column(999, 999, -9, -9, *range(20, 40))[0][:5] == [None, None, None, None, 20]
    assert column(999, 999, *range(20, 40), codes={"x": {999: "real"}})[0][0] == 999
    assert column(999, name="age")[0] == [None]


@pytest.mark.parametrize("values", [(999, -9, 600, -3, 31), (99,), (9, 2), (-1, 0, 1) * 6])
def test_nines_in_their_place_are_numbers(values):
    assert column(*values) == (list(values), [])


def test_a_layout_keeps_a_code_whoever_else_is_in_the_file():
    layout = guess_layout(upload(column_file(999, 999, *range(20, 40)))).to_json()
    assert column(999, layout=layout)[0] == [None]
    assert column(999, 800, layout=layout)[0] == [None, 800]


def test_a_unit_typed_after_numbers_is_dropped_only_if_all_share_it():
    assert column("80 kg", "75KG", 91)[0] == [80, 75, 91]
    assert column("5 mmol/l", "90 mg/dl", 6, 7)[0] == [None, None, 6, 7]


@pytest.mark.parametrize(("text", "value"), [("\u22120.8", -0.8), ("≥90", 90), ("≤5", 5)])
def test_one_sign_in_a_file_of_plain_text_is_not_garbled(text, value):
    assert column(14.5, 21.3, text)[0][-1] == value


def test_an_initial_is_its_word():
    assert column("Male", "M", "Male", "F")[0] == ["Male", "Male", "Male", "F"]


def test_columns_numbered_like_visits_are_asked_about():
    with pytest.raises(DataError, match="When were 'sbp1' and 'sbp2' measured"):
        read("id,days,dead,sbp1,sbp2\n1,100,1,140,150\n")
    assert read("id,days,dead,cd4,cd8,q1,q2\n1,100,1,400,500,2,3\n").markers == ()


def test_a_redcap_checkbox_is_not_a_later_visit():
    cohort = read("id,days,dead,illness___1,illness___2\n1,100,1,0,1\n2,200,0,1,1\n")
    assert cohort.description.avoid == {}


def test_ids_left_blank_by_merged_cells_are_reported_first():
    with pytest.raises(DataError, match=r"Row 3 .* has no id"):
        read("id,fu_days,dead,day,crp\nA,300,1,0,5\n,,,100,20\n,,,200,30\nB,700,0,0,3\n")


def test_row_names_from_r_need_no_heading():
    assert outcomes('"id" "days" "dead"\n"1" 1 100 1\n"2" 2 200 0\n') == OUTCOMES


def test_redcap_labels_and_a_count_beneath():
    cohort = read("""
        Record ID,Event Name,Repeat Instrument,Repeat Instance,FU days,Died,Day,Weight
        1,Baseline,,,100,Yes,,
        1,Baseline,Visits,1,,,0,80
        1,Baseline,Visits,2,,,30,78
        n = 1,,,,,,,
    """)
    assert (len(cohort), cohort.covariates, cohort.markers) == (1, (), ("Weight",))


def test_a_layout_from_before_codes_were_kept_still_reads():
    saved = json.loads(guess_layout(upload(column_file(1, 2))).to_json())
    del saved["codes"]
    assert column(3, 4, layout=json.dumps(saved))[0] == [3, 4]


def test_a_few_times_of_another_size_are_asked_about():
    with pytest.raises(DataError, match="another unit"):
        read(
            "id,fu_days,dead\n1,900,1\n2,700,0\n3,400,0\n",
            "id,time,hb\n1,0.5,12\n1,1.5,11\n2,1,13\n",
        )
