"""Simulated files in the shapes of the textbooks' data sets, which newcomers try first."""

import numpy as np
import pandas as pd
import pytest

from dynpred_core.errors import DataError
from dynpred_core.reading import guess_layout
from tests.reading.files import likeliest, read, upload

N = 120


@pytest.fixture
def random():
    return np.random.default_rng(4)


@pytest.fixture
def patients(random):
    death, leaving = random.exponential(700, N).round() + 2, random.integers(200, 1500, N)
    days = np.minimum(death, leaving)
    return pd.DataFrame({"days": days, "died": (death == days) * 1, "age": random.normal(60, 9, N)})


def text(table):
    return table.round(2).to_csv(index=False)


def file(table):
    return upload(text(table))


def test_a_file_sorted_by_stage_and_time_has_a_patient_a_row(patients):
    table = patients.assign(stage=np.arange(N) % 4).sort_values(["stage", "days"])
    cohort = read(text(table[["stage", "days", "died", "age"]]))
    assert (len(cohort), cohort.status.sum()) == (N, patients["died"].sum())


def test_many_sorted_groups_could_be_patients_and_are_asked_about(patients):
    table = patients.assign(unit=np.arange(N) % 15).sort_values(["unit", "days"])
    (question,) = guess_layout(file(table)).questions
    assert [each.answer for each in question.options] == [{"unit": "covariate"}, {"unit": "id"}]
    assert len(read(text(table), roles={"unit": "covariate"})) == N


def test_a_serial_number_does_not_make_other_columns_ids(patients):
    table = patients.assign(serial=1000 + 7 * np.arange(N), score=np.arange(N) * 5 % 23)
    assert len(read(text(table))) == N


def test_two_eyes_can_be_read_as_two_patients(patients):
    table = patients.assign(id=np.arange(N) // 2).rename(columns={"died": "status"})
    apart = guess_layout(file(table)).questions[0].options[-1]
    cohort = read(text(table), **apart.keywords)
    assert (len(cohort), cohort.status.sum()) == (N, patients["died"].sum())


def split_at_a_graft(patients):
    """Start/stop rows: two for most patients, of which the second follows a graft."""
    wait = (patients["days"] // 2).where(np.arange(N) % 3 > 0)
    whole = patients.assign(id=np.arange(N)).rename(columns={"days": "stop", "died": "event"})
    before = whole.assign(start=0, stop=wait, event=0, graft=0).dropna()
    after = whole.assign(start=wait.fillna(0), graft=wait.notna() * 1)
    return pd.concat([before, after]).sort_values(["id", "start"])


def test_a_flag_that_splits_intervals_is_a_marker_and_no_kind_of_event(patients):
    cohort, _ = likeliest(file(split_at_a_graft(patients)), time_unit="days")
    assert (cohort.markers, len(cohort.events)) == (("graft",), 0)
    np.testing.assert_array_equal(cohort.patients[["time", "status"]], patients[["days", "died"]])


def test_a_flag_beside_the_kind_of_event_does_not_double_the_events(patients):
    table = split_at_a_graft(patients)
    kind = np.where(table["event"], "death", "censor")
    kind = np.where(table.duplicated("id", keep="last"), "relapse", kind)
    table = table.drop(columns="graft").assign(event=kind, status=(kind != "censor") * 1)
    cohort = read(text(table), time_unit="days")
    assert (len(cohort.events), cohort.status.sum()) == (N * 2 // 3, patients["died"].sum())


def test_what_is_measured_at_an_event_is_not_dated_from_the_start(patients, random):
    table = patients.assign(id=np.arange(N)).merge(pd.DataFrame({"part": range(3)}), how="cross")
    part, length = table.pop("part"), table.pop("days") / 3
    table = table.assign(start=part * length, stop=(part + 1) * length, recurrence=(part < 2) * 1)
    table["died"] *= part == 2
    table["size"] = random.lognormal(size=len(table))
    assert read(text(table), time_unit="days").markers == ("size",)
    table["size"] = table["size"].where(part < 2)
    assert read(text(table), time_unit="days").markers == ()


def test_one_row_a_transition_is_refused_by_name(patients):
    table = split_at_a_graft(patients).drop(columns="graft")
    with pytest.raises(DataError, match="one row a transition"):
        read(text(pd.concat([table, table.assign(event=0)])), time_unit="days")


def test_a_date_of_death_that_everyone_has_is_not_taken_for_a_death(patients):
    entry = pd.Series(pd.date_range("2001-01-13", periods=N, freq="9D"))
    last = entry + pd.to_timedelta(patients["days"], "D")
    table = pd.DataFrame({"entry_date": entry, "death_date": last, "zustand": patients["died"]})
    cohort, asked = likeliest(upload(table.to_csv(index=False)))
    assert asked
    np.testing.assert_array_equal(cohort.status, patients["died"])


def test_an_event_time_that_is_censored_later_than_the_outcome_is_no_predictor(patients, random):
    recovery = random.exponential(900, N).round()
    recovered = recovery < patients["days"]
    time = np.where(recovered, recovery, patients["days"] + 30 * (np.arange(N) % 5 == 0))
    cohort = read(text(patients.assign(prtime=time, prstat=recovered * 1)))
    assert (cohort.covariates, len(cohort.events)) == (("age",), recovered.sum())


def test_a_series_that_mostly_tells_the_outcome_is_avoided_whole(patients, random):
    weeks = {
        f"job{k}": np.where(patients["days"] > 60 * k, random.integers(0, 2, N), np.nan)
        for k in range(6)
    }
    table = patients.assign(days=patients["days"].clip(upper=330)).assign(**weeks)
    table["died"] = (table["days"] < 330) * 1
    table = table.replace({name: {0: "no", 1: "yes"} for name in weeks})
    assert set(read(text(table)).description.avoid) == set(weeks)


def test_a_panel_of_numbered_genes_is_kept_but_a_second_reading_is_not(patients, random):
    names = [f"gene_{k}" for k in range(1, 60)] + ["grip_2"]
    table = patients.join(pd.DataFrame(random.normal(size=(N, len(names))), columns=names))
    assert list(read(text(table)).description.avoid) == ["grip_2"]


def test_a_year_of_beginning_is_not_taken_for_late_entry(patients):
    cohort, asked = likeliest(file(patients.assign(begin=1998 + np.arange(N) % 12)))
    assert (len(asked), cohort.covariates) == (1, ("age", "begin"))
