"""Faults, losses and doubts become questions, and the answers are kept in the layout."""

import json
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

import dynpred_core as dp
from dynpred_core.cohort.cohort import levels_of
from dynpred_core.cohort.sheets import as_sheets
from dynpred_core.errors import DataError
from dynpred_core.export import excel_bytes
from tests.reading.files import likeliest, read, repairs, rows, upload

N = 80
RANDOM = np.random.default_rng(3)
DAYS, AGE = RANDOM.integers(5, 900, N), RANDOM.integers(40, 85, N)
DEAD, SEX = (RANDOM.random(N) < 0.5) * 1, RANDOM.choice(["Female", "Male"], N)
ENTRY = pd.Series(pd.date_range("2015-01-13", periods=N, freq="11D"))
EXIT = ENTRY + pd.to_timedelta(DAYS, "D")
BASE = {"id": np.arange(N), "fu_days": DAYS, "dead": DEAD}
DATED = {"id": np.arange(N), "entry_date": ENTRY, "last_contact": EXIT, "dead": DEAD}
SHARE = RANDOM.uniform(0.05, 0.95, N)
RELAPSE = np.where(RANDOM.random(N) < 0.5, np.floor(DAYS * SHARE) + 1, np.nan)


def text(columns):
    return pd.DataFrame(columns).to_csv(index=False)


def asked(*tables, **answers):
    files = (upload(text(each), f"t{k}.csv") for k, each in enumerate(tables))
    return likeliest(*files, **answers)


def test_all_faults_are_listed_at_once_and_the_answer_is_kept():
    table = "id,days,dead\n1,-4,0\n2,,1\n3,soon,0\n,5,1\n5,99999,0\n6,30,1\n7,40,0\n8,50,0\n9,8,1\n"
    [question] = dp.guess_layout(upload(table)).questions
    assert (
        all(f"patient {k} " in question.text.lower() for k in (1, 2, 3, 5))
        and "Row 5" in question.text
    )
    assert "4 patients: death in 2" in question.options[0].effect
    cohort = read(table, set_aside=True)
    assert cohort.ids.tolist() == [6, 7, 8, 9] and len(cohort.repairs) == 5
    assert rows(read(table, layout=cohort.description.layout).patients) == rows(cohort.patients)
    assert "Patient" not in dp.guess_layout(upload(table)).to_json()


def test_a_suggested_answer_includes_what_the_keyword_already_says():
    table = text({"id": range(N), "a": DAYS, "b": DEAD})
    with pytest.raises(DataError, match=r"roles=\{'b': 'status', 'a': 'follow_up'\}"):
        read(table, roles={"b": "status"})


LABS = {"id": np.arange(N), "day": DAYS // 2, "hb": AGE / 5}
FUTURE = EXIT.mask(EXIT.index == 3, pd.Timestamp.now().normalize() + pd.Timedelta(days=400))
DEATHS = {"id": [0, 1, 500], "date_of_death": [*EXIT[:2], EXIT[0]]}


@pytest.mark.parametrize(
    ("tables", "doubt"),
    [
        ([DATED | {"last_contact": FUTURE}], "Patient 3 has a follow-up to a date in the future"),
        ([BASE, LABS | {"day": DAYS + 20 * (AGE > 70)}], "Visits after the end of follow-up"),
        ([BASE | {"fu_days": DAYS * (AGE > 50)}], "Outcomes with no follow-up"),
        ([BASE, {"code": np.arange(N) + 900.5, "x": AGE}], "None of the 80 rows of 't1'"),
        ([DATED | {"dead": 0, "dod": EXIT.where(DEAD > 0)}], "no outcome in the status"),
        (
            [{k: DATED[k] for k in list(DATED)[:3]}, DEATHS],
            "Outcomes of ids with no follow-up .1 of 3",
        ),
        ([BASE | {"death": DEAD[::-1]}], "recognised as the outcome"),
        ([DATED | {"last_seen": EXIT - pd.to_timedelta(AGE % 4, "D")}], "the follow-up time"),
        ([BASE | {"fu_days": np.minimum(DAYS, 600), "dead": DEAD | (DAYS >= 600)}], "meaning of"),
        (
            [
                {"id": range(N), "futime": DAYS, "dead": DEAD},
                {"id": range(N), "time": SHARE, "hb": AGE},
            ],
            "another unit",
        ),
        ([BASE | {"ward": np.arange(N) % 6 + 1}], "codes of categories"),
        ([BASE | {"height": np.where(DEAD[::-1], 1, 100) * (1.5 + SHARE / 3).round(2)}], "factor"),
        ([BASE | {"w": np.where(DEAD, 1, 7.5)}], "looks like a weight"),
        ([BASE | {"x": np.floor(DAYS * SHARE)}], "always lies inside the follow-up"),
        (
            [
                BASE
                | {"dod": EXIT.astype(str).where(DEAD > 0).mask(AGE > 80, "#REF!"), "entry": ENTRY}
            ],
            "#REF!",
        ),
    ],
)
def test_what_matters_is_asked(tables, doubt):
    with pytest.raises(DataError, match=doubt):
        read(*map(text, tables))


def test_unused_tables_and_columns_are_named():
    cohort = read(text(BASE | {"x": AGE}), ("key", "term,meaning\nx,age\n"), roles={"x": "ignore"})
    assert repairs(cohort) == {"Tables that are not used": 1, "Columns that are not used": 1}


def test_values_are_renamed_merged_explained_and_converted():
    table = {"Geschlecht": np.resize(["w", "m", "M?"], N), "crp": np.resize([4, 6, "neg"], N)}
    labs = LABS | {"hb": np.resize([12, 130], N), "hb_unit": np.resize(["g/dl", "g/l"], N)}
    answers = {
        "rename": {"Geschlecht": "sex"},
        "recode": {"sex": {"w": "female", "m": "male", "M?": None}, "crp": {"neg": "lowest"}},
        "convert": {"hb": {"g/dl": 1, "g/l": 0.1}},
    }
    first = read(text(BASE | table), text(labs), **answers)
    again = read(text(BASE | table), text(labs), layout=first.description.layout)
    for cohort in (first, again):
        assert rows(cohort.patients[["sex", "crp"]])[:3] == [("female", 4), ("male", 6), (None, 4)]
        assert set(cohort.visits["hb"].round(6)) == {12, 13}


@pytest.mark.parametrize("word", ["Not detected", "BLQ", "<LOD", "undetectable", "< LLOQ"])
def test_a_result_too_low_to_measure_is_the_lowest_also_in_later_files(word):
    cohort = read(text(BASE | {"load": np.where(AGE > 60, word, AGE)}))
    later = read(f"id,fu_days,dead,load\n1,5,0,{word}\n", layout=cohort.description.layout)
    assert {*cohort.patients["load"][AGE > 60], *later.patients["load"]} == {AGE.min()}


def test_an_outcome_is_built_from_several_columns():
    cohort = read(text(BASE | {"relapse_day": RELAPSE}), ending_at=["relapse"])
    assert cohort.description.outcome() == "death or relapse"
    assert cohort.time.tolist() == np.fmin(DAYS, RELAPSE).tolist()
    roles = {"dead": "status", "cancer_death": "status"}
    status = {"cancer_death": {0: "censored", 1: "cancer"}}
    cohort = read(text(BASE | {"cancer_death": DEAD * (AGE > 60)}), roles=roles, status=status)
    assert cohort.status.tolist() == (DEAD * (1 + (AGE > 60))).tolist()


def test_an_events_flag_can_be_chosen_and_its_values_are_then_asked_about():
    had = ~np.isnan(RELAPSE)
    table = BASE | {"a": np.where(had, RELAPSE, DAYS * 0.8), "b": np.where(had, "ja", "nein")}
    roles, meanings = {"a": "event_time", "b": "event_flag"}, {"ja": "recurrent", "nein": 0}
    with pytest.raises(DataError, match=r"meaning of 'ja' .* 'b'"):
        read(text(table), roles=roles)
    cohort = read(text(table), roles=roles, status={"b": meanings})
    assert cohort.events["time"].tolist() == RELAPSE[had].tolist()


def test_what_is_known_only_of_those_with_an_event_is_no_default_predictor():
    site = np.where(np.isnan(RELAPSE), "", SEX)
    assert "site" in read(text(BASE | {"relapse_day": RELAPSE, "site": site})).description.avoid


def test_dated_falls_with_a_severity_are_events_and_earlier_ones_are_history():
    falls = {
        "id": np.arange(0, N, 2),
        "date": ENTRY[::2] + pd.to_timedelta(np.resize([-9, 4], 40), "D"),
    }
    falls["severity"] = np.resize(["mild", "severe"], 40)
    cohort = read(text(DATED), text(falls), time_unit="days")
    assert cohort.events["time"].tolist() == [-9, 4] * 20


def test_first_visits_long_after_time_0_may_be_late_entry():
    first = np.floor(DAYS * SHARE)
    days = np.r_[first, DAYS]
    labs = {"id": np.tile(range(N), 2), "date": np.tile(ENTRY, 2) + pd.to_timedelta(days, "D")}
    cohort, [question] = asked(DATED, labs | {"hb": np.tile(SHARE, 2) + days}, time_unit="days")
    assert (question.keyword, cohort.follow_up.entry.tolist()) == ("clock", first.tolist())


def test_age_as_the_clock():
    cohort = read(text(BASE | {"age": AGE}), clock="age", time_unit="years")
    assert cohort.description.age_clock and cohort.follow_up.entry.tolist() == AGE.tolist()
    np.testing.assert_allclose(cohort.time, AGE + DAYS / 365.25)


def test_the_time_of_day_counts_and_a_bare_date_lasts_all_day():
    patients = "id,entry_date,last_contact,dead\n1,2020-01-01,2020-01-03,1\n"
    times = ["01,08:00", "01,20:00", "02,06:00", "03,12:00"]
    labs = "id,date,time,hb\n" + "".join(f"1,2020-01-{t},{k}\n" for k, t in enumerate(times))
    cohort = read(patients, labs, time_unit="hours")
    assert (rows(cohort.visits[["time"]]), cohort.time[0]) == ([(0,), (20,), (30,), (60,)], 60)


@pytest.mark.parametrize(
    ("form", "ticks"), [("%tdnn/dd/CCYY", 1), ("%tcDDmonCCYY", 864e5), ("%9.0g", 1)]
)
def test_statas_dates_count_from_1960(form, ticks, tmp_path):
    entry = (ENTRY - pd.Timestamp("1960")).dt.days * ticks * 1.0
    frame = pd.DataFrame(DATED | {"entry_date": entry, "last_contact": EXIT.dt.date})
    pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_format={"entry_date": form})
    assert dp.read_cohort(tmp_path / "a.dta", time_unit="days").time.tolist() == DAYS.tolist()


def test_a_hidden_sheet_and_error_cells_are_not_taken_silently():
    with xlsxwriter.Workbook(file := BytesIO()) as book:
        for name in ("kept", "excluded"):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["id", "days_to_last_contact", "days_to_death"])
            sheet.write_row(1, 0, [name, 30])
            sheet.write_row(2, 0, [f"{name} too", 40])
            sheet.write_formula(2, 2, "=1/0", None, "#DIV/0!")
        sheet.hide()
    cohort, questions = likeliest(upload(file.getvalue(), "a.xlsx"))
    assert cohort.ids.tolist() == ["kept"]
    assert "hidden" in questions[0].text and "#DIV/0!" in questions[1].text


def test_a_cohorts_own_workbook_keeps_the_order_of_its_levels():
    cohort = dp.example("rotterdam").subset(range(1, 140))
    cohort.patients["grade"] = cohort.patients["grade"].cat.rename_categories(["2", "1"])
    again = read(("a.xlsx", excel_bytes(as_sheets(cohort))))
    assert rows(again.patients) == rows(cohort.patients) and rows(again.events) == rows(
        cohort.events
    )
    for name in ("menopause", "size", "grade"):
        assert levels_of(again.patients[name]) == levels_of(cohort.patients[name])


@pytest.fixture(scope="module")
def model():
    table = pd.DataFrame({"id": range(N), "time": DAYS, "status": DEAD, "Age": AGE, "Sex": SEX})
    cohort = dp.Cohort.from_tables(table, time_unit="days")
    fitted = dp.fit("cox", cohort)
    return fitted, fitted.predict(cohort, 0, [300])["risk"].tolist()


@pytest.mark.parametrize(
    ("columns", "keywords"),
    [
        ({"age": AGE, "SEX": [each[0] for each in SEX]}, []),
        ({"age_yrs": AGE, "Sex": np.where(SEX == "Male", "man", "feminine")}, ["rename", "recode"]),
    ],
)
def test_a_model_meets_other_names_and_words(model, columns, keywords):
    cohort, questions = asked(
        {"id": range(N)} | columns, model=model[0], all_event_free=True, time_unit="days"
    )
    assert [question.keyword for question in questions] == keywords
    assert model[0].predict(cohort, 0, [300])["risk"].tolist() == pytest.approx(model[1])


def test_a_column_that_nobody_has_can_be_declared_unknown(model):
    cohort = read(text(BASE | {"Age": AGE}), model=model[0], accept=["no Sex"])
    assert len(model[0].predict(cohort, 0, [300])) == N


RELEASED = json.loads((Path(__file__).parent / "samples" / "layouts-version-1.json").read_text())


@pytest.mark.parametrize("case", RELEASED, ids=lambda case: case["name"])
def test_released_layouts_read_as_they_did(case):
    """Saved by the first release, with what it read. Never regenerate them."""
    cohort = read(*case["files"], layout=json.dumps(case["layout"]))
    for name in ("patients", "visits", "events"):
        assert list(map(list, rows(getattr(cohort, name)))) == case[name]
