import pytest

import dynpred_core as dp
from dynpred_core.cohort.cohort import levels_of
from dynpred_core.errors import DataError
from tests.reading.files import read, repairs, rows

PATIENT = "id,years,dead\n1,2,1\n"


def with_column(name, values, separator=","):
    lines = [("id", "years", "dead", name)] + [(k, 1, k % 2, v) for k, v in enumerate(values)]
    return "\n".join(separator.join(map(str, line)) for line in lines)


def with_status(name, *values):
    return f"id,years,{name}\n" + "".join(f"{k},1,{value}\n" for k, value in enumerate(values))


@pytest.mark.parametrize(
    ("name", "values", "codes"),
    [
        ("status", (0, 1, "1.0"), [0, 1, 1]),
        ("died", ("No", "YES"), [0, 1]),
        ("Outcome", ("transplanted", " Alive", "DEAD."), [2, 0, 1]),
    ],
)
def test_plain_statuses(name, values, codes):
    assert read(with_status(name, *values)).status.tolist() == codes


@pytest.mark.parametrize(
    ("name", "free", "ended"),
    [
        ("status", 1, 2),
        ("status", 0, 2),
        ("CNSR", 1, 0),
        ("alive", 1, 0),
        ("Dead or alive", 1, 0),
        ("outcome", "not recurred", "recurred"),
        ("status", "", "dead"),
    ],
)
def test_doubtful_statuses_are_asked_about(name, free, ended):
    text = with_status(name, free, ended)
    with pytest.raises(DataError, match=rf"status column '{name}'.*status=\{{"):
        read(text)
    cohort = read(text, status={free: "censored", ended: "relapse"})
    assert (cohort.status.tolist(), cohort.description.causes) == ([0, 1], {1: "relapse"})


def test_three_codes_keep_their_numbers_and_unknown_outcomes_are_set_aside():
    answer = {0: "alive", 1: "transplant", 2: "dead", 9: "unknown"}
    cohort = read(with_status("status", 2, 1, 0, 9), status=answer)
    assert cohort.status.tolist() == [2, 1, 0]
    assert cohort.description.causes == {1: "transplant", 2: "death"}
    assert repairs(cohort) == {"Patients whose outcome is unknown": 1}


def test_a_smoking_status_is_not_the_outcome():
    text = "id,years,smoking_status,stroke\n1,2,1,0\n2,3,0,1\n"
    with pytest.raises(DataError, match=r"(?s)No column was recognised as the outcome.*stroke"):
        read(text)
    cohort = read(text, roles={"stroke": "status"})
    assert (cohort.status.tolist(), cohort.description.causes) == ([0, 1], {1: "stroke"})


def test_a_unit_that_nothing_shows_is_asked_about():
    with pytest.raises(DataError, match="time_unit="):
        read("patient,futime,dead\n1,24,1\n2,60,0\n")


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7"],
        ["12345678901234567890", "12345678901234567891"],
        ["1.1", "1.10"],
        ["NA", "1e3"],
    ],
)
def test_ids_stay_as_typed(ids):
    assert read("id,years,dead\n" + "".join(f"{each},1,1\n" for each in ids)).ids.tolist() == ids


def test_limits_and_stray_words_among_numbers():
    cohort = read(with_column("crp", [7, "<5", "> 200", "NA", ".", "n/a", "BLQ", "clotted", 2.5]))
    assert [value for *_, value in rows(cohort.patients)] == [
        7,
        5,
        200,
        None,
        None,
        None,
        2.5,
        None,
        2.5,
    ]
    assert repairs(cohort) == {
        "Text among the numbers in crp": 4,
        "Results too low to measure in crp": 1,
        "Values beyond a limit in crp": 2,
    }
    assert rows(cohort.repairs[1].rows)[0] == ("t0", 3, "1", "<5")


@pytest.mark.parametrize(
    "levels",
    [("0", "1-2", "3"), ("<60", "60-69", ">69"), ("none", "mild", "severe"), ("II", "IV", "V")],
)
def test_labels_are_categories_in_their_natural_order(levels):
    assert levels_of(read(with_column("x", levels[::-1])).patients["x"]) == levels


def test_spellings_of_a_level_are_merged_and_the_order_can_be_set():
    text = with_column("sex", ["male", "Male ", "male", "female"])
    cohort = read(text, levels={"sex": ["male", "female"]})
    assert cohort.patients["sex"].cat.codes.tolist() == [0, 0, 0, 1]
    assert repairs(cohort) == {"Other spellings of a level in sex": 1}
    assert len(levels_of(read(with_column("gene", ["AA", "Aa", "aa"])).patients["gene"])) == 3


def test_a_number_that_could_be_thousands_is_asked_about():
    text = with_column("wbc", ["1.234", "980"], ";")
    with pytest.raises(DataError, match="decimal_mark="):
        read(text)
    assert read(text, decimal_mark=",").patients["wbc"].tolist() == [1234, 980]
    assert read(with_column("wbc", ["1.234", "0,5"], ";")).patients["wbc"].tolist() == [1234, 0.5]
    assert read(with_column("wbc", ["1.234", "980"])).patients["wbc"].tolist() == [1.234, 980]


def test_visits_that_repeat_or_fall_outside_follow_up():
    cohort = read(PATIENT, "id,year,hb\n1,-2,1\n1,-1,2\n1,1,3\n1,1,3\n1,1,6\n1,2,7\n1,3,8\n")
    assert rows(cohort.visits) == [(1, -2, 1), (1, -1, 2), (1, 1, 4.5), (1, 2, 7)]
    assert repairs(cohort) == {
        "Visits after the end of follow-up": 1,
        "Repeated visit rows": 1,
        "Two values of a marker at one time": 2,
    }


def test_events_on_one_day_or_the_last_and_no_follow_up():
    cohort = read(PATIENT + "2,0,1\n", "id,year\n1,1\n1,1\n1,2\n1,3\n")
    assert rows(cohort.events) == [(1, 1), (1, 2)]
    assert list(repairs(cohort).values()) == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (PATIENT + "2,3,1\n2,3,0\n", "two different outcomes"),
        (PATIENT + "2,3,1\n2,4,0\n", "two different"),
        (PATIENT + "2,-1,0\n", "negative follow-up"),
        (PATIENT + "2,,1\n", "no time"),
        ("id,years,status,year\n1,2,dead,0\n1,2,dead,1\n2,3,alive,0\n2,3,dead,1\n", "outcomes"),
        ("id,years,status,year\n1,2,1,0\n1,2,1,1\n2,3,1,0\n2,3,0,1\n", "outcomes"),
        ("id,years,status,year\n1,2,1,0\n1,2,1,1\n2,3,0,0\n2,4,0,1\n", "two different"),
        ("id,start,stop_days,death\n1,0,2,0\n2,0,1,1\n2,1,3,0\n", "outcomes"),
    ],
)
def test_impossible_patients_are_named(text, fault):
    with pytest.raises(DataError, match=f"Patient 2 .*{fault}"):
        read(text)


@pytest.mark.parametrize("heading", ["time", "years"])
def test_text_in_place_of_times_is_named(heading):
    with pytest.raises(DataError, match=r"(?=.*must hold a time).*'long'"):
        read(f"id,{heading},status\n1,long,1\n2,short,0\n")


def test_columns_that_give_away_the_future_are_never_default_predictors():
    lines = [
        f"{k},{5 + k / 7},{k % 2},{50 + k * 7 % 23},{k % 3},{k % 3},{k % 2},{k % 5},{k % 2}"
        for k in range(40)
    ]
    header = "id,years,status,age,total_recurrences,x,y,prior_admissions,died\n"
    events = "".join(f"{k},{time + 1}\n" for k in range(40) for time in range(k % 3))
    cohort = read(header + "\n".join(lines), "id,year\n" + events)
    assert set(cohort.covariates) - set(cohort.description.avoid) == {"age", "prior_admissions"}
    assert set(dp.fit("cox", cohort).summary()["term"]) <= {"age", "prior_admissions"}


def test_no_events_can_be_read_but_not_fitted():
    cohort = read("id,years,dead,age\n1,2,0,60\n2,3,0,50\n")
    with pytest.raises(dp.DynPredError, match="event"):
        dp.fit("cox", cohort)


@pytest.mark.parametrize("name", ["<b>x</b>", "![](x.png)", "=1+1"])
def test_names_stay_text(name):
    cohort = read(with_column(name, [name, "other"]))
    assert cohort.patients[name].tolist() == [name, "other"]


def test_markers_that_sound_like_times():
    header = "id,hr,t4,prothrombin_time,time,day\n"
    cohort = read(PATIENT, header + "1,60,8,11,08:30,0\n1,72,9,12,09:15,30\n")
    assert cohort.markers == ("hr", "t4", "prothrombin_time")
    assert cohort.visits["time"].tolist() == [0, 30 / 365.25]


def test_a_unit_is_not_lent_to_times_of_another_size():
    patients = "id,futime,dead\n" + "".join(f"{k},{1000 + k},1\n" for k in range(12))
    visits = "id,year,hb\n" + "".join(f"{k},2,{k}\n" for k in range(12))
    with pytest.raises(DataError, match="'futime' seems to be in another unit"):
        read(patients, visits)
    assert read(patients, visits, units={"futime": "days"}).time[0] == 1000 / 365.25
