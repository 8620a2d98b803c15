"""What other programs give, and the cohorts that they were given.

Figures for the cohorts that we ship are in `expected/`. The rest are kept beside the project, and
without them a test skips.
"""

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


def expected(name):
    return json.loads((Path(__file__).parent / "expected" / f"{name}.json").read_text())


def values(name):
    return json.loads(shared(f"reference/values/{name}.json").read_text())


def data(name):
    return pd.read_csv(shared(f"reference/data/{name}.csv"))


def from_long(table, id, end, status, time, covariates, markers, unit="years"):
    keys = {id: "id", end: "time", status: "status"}
    patients = table.drop_duplicates(id)[[*keys, *covariates]].rename(columns=keys)
    visits = table[[id, time, *markers]].rename(columns={id: "id", time: "time"})
    return dp.Cohort.from_tables(patients, visits, time_unit=unit)


def pbc_in_r_years():
    """The R packages' copy of PBC has years of 365.24 days."""
    pbc, stretch = dp.example("pbc"), 365.25 / 365.24
    patients = pbc.patients[["id", "time", "status"]].assign(
        time=pbc.time * stretch,
        age=(pbc.patients["age"] * 365.25).round() / 365.24,
        female=1 * (pbc.patients["sex"] == "female"),
    )
    return patients, pbc.visits.assign(time=pbc.visits["time"] * stretch)


def pbc2(markers=("serBilir", "albumin", "prothrombin")):
    """As the reference fits have it: the outcome is death, and transplant is censoring."""
    patients, visits = pbc_in_r_years()
    visits = visits.rename(columns={"bili": "serBilir", "prothrombin_time": "prothrombin"})
    died = patients.assign(status=1 * (patients["status"] == 1))
    return dp.Cohort.from_tables(died, visits[["id", "time", *markers]])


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
