"""Files that could be read wrongly without a sign: each gives the truth, or names its fault."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynpred_core.errors import DataError
from dynpred_core.reading import read_cohort
from dynpred_core.reading.cells import Cells
from dynpred_core.reading.dates import Dates
from tests.reading.files import read, rows

N = 40
RANDOM = np.random.default_rng(5)
DAYS, AGE = RANDOM.integers(100, 400, N), RANDOM.integers(40, 85, N)
DEAD = (RANDOM.random(N) < 0.4).astype(int)
ENTRY = [date(2018, 1, 2) + timedelta(11 * k) for k in range(N)]
END = [day + timedelta(int(days)) for day, days in zip(ENTRY, DAYS, strict=True)]
PATIENTS = {"id": np.arange(N), "fu_days": DAYS, "dead": DEAD, "age": AGE}
OWNER, DAY = np.repeat(np.arange(N), 3), np.tile([0, 40, 90], N)
LEVEL = RANDOM.lognormal(0, 0.3, 3 * N).round(2)
LABS = {"id": OWNER, "day": DAY, "creatinine": LEVEL}


def text(columns):
    return pd.DataFrame(columns).to_csv(index=False)


def covariate(values, **answers):
    return read(text(PATIENTS | {"x": np.resize(values, N)}), **answers).patients["x"]


def sas_days(dates):
    return [(day - date(1960, 1, 1)).days for day in dates]


@pytest.mark.parametrize(
    "times",
    [
        {"entry": ENTRY, "last contact": END, "study end date": date(2023, 1, 1)},
        {"time_to_event_days": DAYS, "total_followup_days": DAYS + 300 * DEAD},
        {"randomised": sas_days(ENTRY), "last_contact": sas_days(END)},
        {"entry": [f"{day:%Y}年{day:%m}月{day:%d}日" for day in ENTRY], "exit": END},
        {"entry": [f"{day:%Y. %m. %d.}" for day in ENTRY], "exit": END},
    ],
)
def test_the_follow_up_is_the_patients_own(times):
    cohort = read(text({"id": np.arange(N), "event": DEAD} | times), time_unit="days")
    assert cohort.time.tolist() == DAYS.tolist()


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Min,100,0,40\nMax,399,1,84\n"),
        ("", "Mittelwert,250,,60\n"),
        ("#Patient,Survival (days),Vital state,Diagnosis age\n#TEXT,NUMBER,NUMBER,NUMBER\n", ""),
    ],
)
def test_statistics_and_comments_are_not_patients(above, below):
    cohort = read(above + text(PATIENTS) + below)
    assert (cohort.time.tolist(), cohort.covariates) == (DAYS.tolist(), ("age",))


@given(st.integers(1900, 2100), st.integers(0, 13), st.integers(0, 32))
def test_dates_agree_with_the_calendar(year, month, day):
    cells = Cells.of(pa.chunked_array([[f"{year}/{month}/{day}"]]))
    expected = pd.to_datetime(f"{year}/{month}/{day}", format="%Y/%m/%d", errors="coerce")
    days = (expected - pd.Timestamp(0)) / pd.Timedelta(days=1)
    np.testing.assert_equal(Dates.of(cells).day_first[0], days)


def test_a_patient_may_be_called_max():
    assert len(read("patient,days,dead\nAnna,10,1\nMax,20,0\n")) == 2


@pytest.mark.parametrize("form", ["{} H", "{}*", "{} (L)", "{}↑", "${}", "{}°C"])
def test_a_flag_or_sign_does_not_cost_the_number(form):
    assert covariate([1.5, 2.5, form.format(7.5), 3.5]).tolist()[:3] == [1.5, 2.5, 7.5]


def test_a_minus_sign_may_follow_its_number():
    assert covariate(["1,5-", "2-", "3,5"]).tolist()[:3] == [-1.5, -2, 3.5]


def test_a_test_that_most_did_not_have_is_still_a_number():
    typed = [value if value > 1.15 else "nicht bestimmt" for value in LEVEL]
    with pytest.raises(DataError, match="34 of 40 values are like 'nicht bestimmt'"):
        covariate(typed)
    values = covariate(typed, recode={"x": {"nicht bestimmt": "missing"}})
    assert values.dropna().tolist() == [value for value in LEVEL[:N] if value > 1.15]


def test_words_that_mean_something_among_numbers_are_kept():
    assert covariate([0, "yes", 0, 1, "no", "yes"]).tolist()[:5] == [0, 1, 0, 1, 0]
    assert covariate(["++", "-", "+"]).cat.codes.tolist()[:3] == [2, 0, 1]
    assert covariate(["placebo", "1 mg/kg", "5 mg/kg"]).cat.codes.tolist()[:3] == [0, 1, 2]


HALF_SWAPPED = [f"{day:%d/%m/%Y}" if day.day > 12 else f"{day:%Y-%d-%m}" for day in ENTRY]
UNITS = np.where(OWNER % 2, "mg/dl", "umol/l")
PADDED = [f"{k:02}" for k in range(N)]


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ([{"id": range(N), "entry": HALF_SWAPPED, "exit": END, "dead": DEAD}], "swapped their day"),
        ([PATIENTS | {"id": PADDED}, LABS], "'0' has no follow-up, but '00' has"),
        ([PATIENTS | {"id": ["1.23457E+11", *PADDED[1:]]}], "shortened ids"),
        ([PATIENTS, LABS | {"creatinine_unit": UNITS}], "comes in mg/dl and in umol/l"),
        ([PATIENTS | {"fu_days": [9999, *DAYS[1:]]}], "9999 in 'fu_days'"),
        ([PATIENTS | {"change": ["(1.5)", "(2)", "(3)", *AGE[3:]]}], "numbers in brackets"),
        ([{"id": range(N), "dead": DEAD, "last_contact": AGE // 9 + 2010}], "the follow-up time"),
        (
            [{"id": range(20), "days": DAYS[:20], "dead": 1}, {"id": range(N), "age": AGE}],
            "no follow-up .20 of 40",
        ),
        ([PATIENTS, LABS | {"day": [-99, *DAY[1:]]}], "-99 in 'day'"),
        ([PATIENTS, LABS | {"day": DAY + 400}], "All the visits fall after"),
        ([{"id": range(N), "days": DAYS, "vital_status": 1 - DEAD}], "meaning of '0' .* '1'"),
        ([{"id": range(N), "os_days": DAYS, "os_censor": 1 - DEAD}], "meaning of '0' .* '1'"),
    ],
)
def test_a_doubt_is_named(tables, cause):
    with pytest.raises(DataError, match=cause):
        read(*map(text, tables))


def test_patients_in_two_files_whose_headings_differ_a_little():
    table = pd.DataFrame(PATIENTS)
    second = table[25:].rename(columns=str.upper).assign(bmi=25)
    cohort = read(text(table[:25]), text(second))
    assert rows(cohort.patients.iloc[:, :4].sort_values("id")) == rows(table)


@pytest.mark.parametrize("extra", [{"dead": 1}, {"cause": "cancer"}])
def test_a_list_of_the_dead_does_not_shut_out_the_living(extra):
    deaths = pd.DataFrame({"id": range(N), "date of death": END} | extra)[DEAD > 0]
    cohort = read(text({"id": range(N), "entry": ENTRY, "last seen": END}), text(deaths))
    assert cohort.status.tolist() == DEAD.tolist()


def test_death_by_a_fixed_day_is_not_the_status():
    columns = {"id": range(N), "fu_days": DAYS, "death_180": DEAD * (DAYS < 180), "status": DEAD}
    assert read(text(columns)).status.tolist() == DEAD.tolist()


def test_words_where_the_layout_has_numbers_are_not_all_lost():
    layout = read(text(PATIENTS | {"sex": AGE % 2})).description.layout
    with pytest.raises(DataError, match="'sex' should hold numbers"):
        read(text(PATIENTS | {"sex": "F"}), layout=layout)


def test_a_coded_time_is_no_time():
    labs = text(LABS | {"day": [-99, *DAY[1:]]})
    cohort = read(text(PATIENTS), labs, codes={"day": {-99: "missing"}})
    assert rows(cohort.visits)[0] == (0, 40, LEVEL[1])


def test_a_status_with_one_label_is_not_read_against_it(tmp_path):
    frame = pd.DataFrame({"id": range(N), "days": DAYS, "status": 1 - DEAD})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels={"status": {0: "Dead"}})
    assert read_cohort(tmp_path / "a.sav", status={1: "censored"}).status.tolist() == DEAD.tolist()


def test_columns_worked_out_from_the_future_are_no_default_predictors():
    by_patient = LEVEL.reshape(N, 3)
    future = {
        "attained": AGE + DAYS / 365.25,
        "logged": np.log(DAYS),
        "highest": by_patient.max(axis=1),
        "typical": by_patient.mean(axis=1),
        "best_response": np.resize(["CR", "PR", "SD"], N),
    }
    known = {"initial": by_patient[:, 0], "month_12_complete": np.resize([0, 2], N)}
    cohort = read(text(PATIENTS | future | known), text(LABS | {"rest": DAYS[OWNER] - DAY}))
    assert set(cohort.description.avoid) == {*future, "rest"}
    assert set(cohort.covariates) == {*future, "age", "initial"}
