"""Outside cohorts and reference values, kept beside the project. Without them a test skips."""

import json
from pathlib import Path

import pandas as pd
import pytest

import dynpred_core as dp

SHARED = Path(__file__).parents[2] / "shared"


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"{relative} is not in ../shared")
    return path


def values(name):
    return json.loads(shared(f"reference/values/{name}.json").read_text())


def data(name):
    return pd.read_csv(shared(f"reference/data/{name}.csv"))


def from_long(table, id, end, status, time, covariates, markers, unit="years"):
    keys = {id: "id", end: "time", status: "status"}
    patients = table.drop_duplicates(id)[[*keys, *covariates]].rename(columns=keys)
    visits = table[[id, time, *markers]].rename(columns={id: "id", time: "time"})
    return dp.Cohort.from_tables(patients, visits, time_unit=unit)


def pbc2(markers=("serBilir", "albumin", "prothrombin")):
    """As the reference fits have it: the outcome is death, and transplant is censoring."""
    table = data("pbc2").assign(female=lambda rows: (rows["sex"] == "female") * 1)
    return from_long(table, "id", "years", "status2", "year", ["age", "female"], markers)


def readmission():
    table = data("readmission").rename(columns={"time": "gap", "t.stop": "time", "death": "status"})
    patients = table.groupby("id", as_index=False).last()
    patients = patients[["id", "time", "status", "sex", "chemo", "dukes"]].astype(
        {"sex": pd.CategoricalDtype(["Male", "Female"])}
    )
    events = table.loc[table["event"] == 1, ["id", "time"]]
    return dp.Cohort.from_tables(patients, events=events, time_unit="days")


def heart_valve(markers=("log.lvmi",), rows=None):
    table = data("heart.valve") if rows is None else rows
    table = table.assign(hs=(table["hs"] == "Stentless valve") * 1)
    return from_long(table, "num", "fuyrs", "status", "time", ["age", "hs", "sex"], markers)


def prothro():
    return from_long(data("prothro"), "id", "Time", "death", "time", ["treat"], ["pro"])


def epileptic():
    covariates = ["treat", "age", "gender", "learn.dis"]
    table = data("epileptic")
    return from_long(table, "id", "with.time", "with.status2", "time", covariates, ["dose"], "days")


def wbc():
    names = {"patnr": "id", "tyears": "time", "d": "status"}
    return dp.Cohort.from_tables(*(data(name).rename(columns=names) for name in ("wbc1", "wbc2")))


def colorectal():
    table = data("colorectal").rename(columns={"time1": "time", "state": "status"})
    patients = table.groupby("id", as_index=False).last()
    return dp.Cohort.from_tables(
        patients[["id", "time", "status", "treatment", "age", "who.PS", "prev.resection"]],
        data("colorectalLongi").rename(columns={"year": "time"})[["id", "time", "tumor.size"]],
        table.loc[table["new.lesions"] == 1, ["id", "time"]],
    )
