"""Made-up files in the shapes that users of other tools report."""

import numpy as np
import pytest

from dynpred_core.cohort.cohort import levels_of
from tests import reference
from tests.reading.files import likeliest


def read(name, **answers):
    path = reference.shared(f"files/{name}")
    return likeliest(*(sorted(path.iterdir()) if path.is_dir() else [path]), **answers)


@pytest.mark.parametrize(
    ("name", "asked", "patients", "outcomes", "visits", "events"),
    [
        ("event-pairs", ["time_unit"], 250, 118, 0, 248),
        ("late-entry/ages.csv", [], 600, 416, 0, 0),
        ("late-entry/late_index.csv", ["roles"], 2756, 1667, 0, 0),
        ("late-entry/sequenced.csv", ["roles"], 600, 416, 0, 0),
        ("death-after-discharge", ["roles", "roles"], 80, 50, 352, 0),
        ("not-detected", [], 150, 72, 1015, 0),
        ("clock-times", [], 120, 50, 1131, 0),
        ("minutes", [], 100, 51, 431, 0),
        ("case-cohort", [], 842, 345, 0, 0),
        ("redcap-dated-by-event", [], 80, 36, 411, 0),
        ("few-bad-rows", ["set_aside"], 197, 99, 0, 0),
        ("registry-listing", ["set_aside"], 298, 193, 0, 0),
        ("omop", [], 80, 36, 294, 0),
        ("same-unit", ["convert"], 100, 47, 511, 0),
        ("single/months-one-decimal.csv", ["time_unit"], 500, 273, 0, 0),
        ("single/plain-days.csv", ["time_unit"], 120, 71, 0, 0),
        ("single/one-is-alive.csv", ["status"], 120, 71, 0, 0),
        ("single/yes-is-alive.csv", ["status"], 120, 71, 0, 0),
        ("single/error-cells.xlsx", ["set_aside"], 170, 75, 0, 0),
        ("single/events-sheet.xlsx", [], 120, 49, 874, 219),
        ("single/unknown-end-date.csv", ["roles"], 120, 49, 874, 0),
        ("single/hidden-sheet.xlsx", ["set_aside"], 150, 75, 0, 0),
        ("single/no-header.csv", ["accept", "roles", "roles"], 49, 16, 400, 0),
        ("single/year-2202.csv", ["set_aside"], 119, 49, 864, 0),
        ("single/quoted-cell.csv", [], 9000, 4431, 0, 0),
    ],
)
def test_each_gives_its_counts_after_its_questions(name, asked, patients, outcomes, visits, events):
    cohort, questions = read(name)
    assert [question.keyword for question in questions] == asked
    counts = len(cohort), cohort.status.sum(), len(cohort.visits), len(cohort.events)
    assert counts == (patients, outcomes, visits, events)


@pytest.mark.parametrize(
    ("name", "column", "lowest", "highest", "missing"),
    [
        ("age-90-plus.csv", "age", 45, 90, 0),
        ("roman-and-arabic.csv", "nyha", 1, 4, 0),
        ("percent-and-fraction.csv", "lvef", 20, 64, 0),
        ("two-missing-codes.csv", "smoker", 1, 2, 11),
        ("zero-for-missing.csv", "bmi", 15, 40, 14),
        ("stata-date-format.dta", "time", 0, 5.5, 0),
    ],
)
def test_values(name, column, lowest, highest, missing):
    values = read(f"single/{name}")[0].patients[column]
    assert values.isna().sum() == missing
    assert lowest * 0.9 <= values.min() and highest * 0.9 <= values.max() <= highest * 1.1


@pytest.mark.parametrize(
    ("name", "predictors", "categories"),
    [
        ("event-pairs", {"agecl", "match"}, 2),
        ("minutes", {"gender", "age", "BUN", "Hgb"}, 1),
        ("omop", {"gender", "race", "age", "urea", "hb"}, 2),
        ("few-bad-rows", {"gender", "age"}, 1),
        ("case-cohort", {"age", "x"}, 0),
        ("single/coded-categories.csv", {"age", "race", "hospital"}, 2),
        ("single/ticked.csv", {"age", "diabetes"}, 1),
        ("single/one-odd-cell.csv", {"site", "hb"}, 1),
    ],
)
def test_default_predictors(name, predictors, categories):
    cohort = read(name)[0]
    assert {*cohort.covariates, *cohort.markers} - {*cohort.description.avoid} == predictors
    assert sum(bool(levels_of(cohort.patients[k])) for k in cohort.covariates) == categories


def test_on_the_clock_of_age_few_have_entered_at_55():
    cohort = read("age-as-clock")[0]
    assert (cohort.description.age_clock, cohort.follow_up.at_risk(55).sum()) == (True, 19)
    assert set(cohort.markers) == {"sbp_stnd", "tchdl_stnd"}
    assert cohort.visits.dropna().empty  # each marker has its own times


@pytest.mark.parametrize(
    ("given", "outcomes", "events"), [({}, 1272, 1518), ({"rtime": "follow_up"}, 1518, 0)]
)
def test_rotterdams_status_belongs_to_its_time(given, outcomes, events):
    cohort = likeliest(reference.shared("examples/rotterdam.csv"), roles=given)[0]
    assert (np.sum(cohort.status), len(cohort.events)) == (outcomes, events)
    assert "year" in cohort.covariates and not cohort.description.avoid
    assert not {"rtime", "recur", "dtime", "death"} & {*cohort.covariates}
