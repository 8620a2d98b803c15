"""A cohort that is written in any shape and format reads back as the same cohort."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynpred_core.reading import read_cohort
from tests.reading.files import rows


def random_tables(seed, size):
    random = np.random.default_rng(seed)
    patients = pd.DataFrame(
        {
            "id": [f"P{k:02}" for k in range(size)],
            "fu_days": random.integers(100, 900, size),
            "status": ["dead", "alive", *random.choice(["dead", "alive"], size - 2)],
            "age": random.uniform(30, 90, size).round(1),
            "arm": random.choice(["contrôle", "drug"], size),
        }
    )
    visits = patients[["id"]].merge(pd.DataFrame({"day": [0, 30, 90]}), how="cross")
    visits = visits[(random.random(len(visits)) < 0.7) | (visits["day"] == 0) | (visits.index < 3)]
    visits = visits.assign(hb=random.permutation(len(visits)) / 4 + 8.25)
    events = visits.loc[visits["day"] > 0, ["id", "day"]]
    return patients, visits, events


def separate(patients, visits, events):
    return {"patients": patients, "visits": visits, "events": events}


def long(patients, visits, events):
    return {"cohort": visits.merge(patients).sample(frac=1, random_state=0), "events": events}


def intervals(patients, visits, events):
    table = visits.merge(patients).rename(columns={"day": "start_day"})
    following = table.groupby("id")["start_day"].shift(-1)
    table["stop_day"] = following.fillna(table.pop("fu_days"))
    table["event"] = following.notna() * 1
    table["death"] = (following.isna() & (table.pop("status") == "dead")) * 1
    return {"cohort": table}


def wide(patients, visits, events):
    values = visits.pivot(index="id", columns="day", values="hb").add_prefix("hb_day")
    numbered = events.assign(number=events.groupby("id").cumcount() + 1)
    times = numbered.pivot(index="id", columns="number", values="day").add_prefix("event")
    return {"cohort": patients.join(values, on="id").join(times, on="id")}


def by_test(patients, visits, events):
    return separate(patients, visits.melt(["id", "day"], var_name="test"), events)


def dated(patients, visits, events):
    entry = pd.Series(
        pd.date_range("2019-01-25", periods=len(patients), freq="37D"), patients["id"]
    )

    def on_dates(table, days, name):
        dates = table["id"].map(entry) + pd.to_timedelta(table[days], "D")
        return table.drop(columns=days).assign(**{name: dates})

    patients = on_dates(patients, "fu_days", "end_date").assign(entry_dt=entry.to_numpy())
    return separate(patients, on_dates(visits, "day", "date"), on_dates(events, "day", "date"))


def redcap(patients, visits, events):
    parts = {"": patients, "labs": visits, "events": events.rename(columns={"day": "event_day"})}
    return {"all": pd.concat(t.assign(redcap_repeat_instrument=k) for k, t in parts.items())}


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "txt": lambda table, path: table.to_csv(
        path, index=False, sep=";", decimal=",", encoding="cp1252", date_format="%d.%m.%Y"
    ),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "xlsx": lambda table, path: table.to_excel(path, index=False, startrow=2),
    "ods": lambda table, path: table.to_excel(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("shape", [separate, long, intervals, wide, by_test, dated, redcap])
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), size=st.integers(2, 12), suffix=st.sampled_from(list(WRITERS)))
def test_any_shape_in_any_format(shape, seed, size, suffix):
    patients, visits, events = random_tables(seed, size)
    with tempfile.TemporaryDirectory() as folder:
        for name, table in shape(patients, visits, events).items():
            WRITERS[suffix](table, Path(folder, f"{name}.{suffix}"))
        cohort = read_cohort(
            *sorted(Path(folder).iterdir()), time_unit="days", date_order="day first"
        )
    assert sorted(rows(cohort.patients)) == rows(
        patients.assign(status=patients["status"] == "dead")
    )
    assert sorted(rows(cohort.visits)) == rows(visits)
    assert sorted(rows(cohort.events)) == rows(events)
