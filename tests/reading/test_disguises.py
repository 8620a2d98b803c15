"""A known cohort, in many shapes and under headings that say nothing: read rightly, or asked."""

import numpy as np
import pandas as pd
import pytest

from dynpred_core.reading import Upload
from dynpred_core.reading.answers import merged
from tests.reading.files import rows, upload

FOREIGN = {
    "id": "kennung",
    "days": "dauer",
    "dead": "zustand",
    "age": "alter",
    "arm": "gruppe",
    "day": "zeitpunkt",
    "hb": "blutwert",
    "crp": "entzuendung",
    "relapse_day": "rezidiv_am",
    "relapse": "rezidiv",
    "entry": "einschluss",
    "start": "von",
    "stop": "bis",
    "test": "analyt",
    "value": "wert",
    "kind": "art",
    "entry_date": "aufnahme",
}
ROLES = {
    "id": "id",
    "days": "follow_up",
    "dead": "status",
    "day": "visit_time",
    "entry": "late_entry",
    "entry_date": "entry",
    "relapse_day": "event_time",
    "relapse": "event_flag",
}


def truth(random):
    size = int(random.integers(60, 160))
    death, leaving = random.exponential(900, size) + 3, random.uniform(100, 1500, size)
    days = np.minimum(np.minimum(death, leaving), random.choice([1000, 9000])).round()
    patients = pd.DataFrame(
        {
            "id": random.permutation(size) + random.choice([1, 5001]),
            "days": days,
            "dead": (death.round() == days) * 1,
            "age": random.normal(60, 10, size).round(),
            "arm": random.choice(["rot", "blau"], size),
        }
    )
    visits = patients[["id", "days"]].merge(pd.DataFrame({"day": range(0, 900, 150)}), how="cross")
    visits["day"] += random.integers(0, 30, len(visits)) * (visits["day"] > 0)
    visits = visits.query("day < days").drop(columns="days")
    visits["hb"] = random.normal(12, 1.5, len(visits)).round(1)
    visits["crp"] = random.lognormal(4.5, 0.4, len(visits)).round(1)
    relapse = pd.Series(random.exponential(700, size).round() + 1)
    return patients, visits, relapse.where(relapse < days)


# Each shape gives its tables, and what the cohort must hold beside its patients.
def plain(patients, visits, relapse):
    return [patients], {}


def separate(patients, visits, relapse):
    return [patients, visits], {"visits": visits}


def long(patients, visits, relapse):
    return [patients.merge(visits)], {"visits": visits}


def shuffled(patients, visits, relapse):
    return [visits.merge(patients).sample(frac=1, random_state=0)], {"visits": visits}


def by_test(patients, visits, relapse):
    return [visits.melt(["id", "day"], var_name="test"), patients], {"visits": visits}


def intervals(patients, visits, relapse):
    table = patients.merge(visits).rename(columns={"day": "start"})
    following = table.groupby("id")["start"].shift(-1)
    table = table.assign(stop=following.fillna(table.pop("days")))
    return [table.assign(dead=table["dead"] * following.isna())], {"visits": visits}


def dated(patients, visits, relapse):
    entry = pd.Series(pd.date_range("2012-01-13", periods=len(patients), freq="9D"), patients["id"])

    def on(table, days):
        return table.assign(**{days: table["id"].map(entry) + pd.to_timedelta(table[days], "D")})

    tables = [on(patients, "days").assign(entry_date=entry.to_numpy()), on(visits, "day")]
    return tables, {"visits": visits}


def _events(patients, relapse):
    return {"events": patients[["id"]].assign(day=relapse).dropna()}


def pair(patients, visits, relapse):
    columns = {"relapse_day": relapse.fillna(patients["days"]), "relapse": relapse.notna() * 1}
    return [patients.assign(**columns)], _events(patients, relapse)


def blank_time(patients, visits, relapse):
    return [patients.assign(relapse_day=relapse)], _events(patients, relapse)


def event_table(patients, visits, relapse):
    events = _events(patients, relapse)
    return [patients, events["events"].rename(columns={"day": "relapse_day"})], events


def row_an_event(patients, visits, relapse):
    first = patients.assign(days=relapse.fillna(patients["days"]), dead=relapse.notna() * 1, kind=1)
    table = pd.concat([first, patients.assign(kind=2)]).sort_index(kind="stable")
    return [table], _events(patients, relapse)


def late(patients, visits, relapse):
    entry = (patients["days"] * np.linspace(0, 0.9, len(patients))).round()
    return [patients.assign(entry=entry)], {"entry": entry}


SHAPES = [plain, separate, long, shuffled, by_test, intervals, dated]
SHAPES += [pair, blank_time, event_table, row_an_event, late]


def true_answers(question, names, alive):
    """What someone who knows the files says. A question with no true option must be about roles."""
    roles = {names[name]: role for name, role in ROLES.items()}
    roles |= {names[name]: "covariate" for name in ("age", "arm")}
    for option in question.options:
        answer = option.answer
        if option.keyword == "roles":
            right = all(roles.get(k.split(": ")[-1]) == role for k, role in answer.items())
        elif option.keyword == "status":
            right = next(iter(answer.values()))[str(alive)] == "censored"
        else:
            right = answer in ("days", "time 0") and option.keyword in ("time_unit", "clock")
        if right:
            return {option.keyword: answer}
    if any(names["relapse_day"] in str(option.answer) for option in question.options):
        return {"roles": {names["relapse_day"]: "event_time"}}
    raise AssertionError(f"No option is true: {question}")


def check(shape, seed):
    random = np.random.default_rng(seed)
    patients, visits, relapse = truth(random)
    tables, expected = shape(patients, visits, relapse)
    letters = ("".join(random.choice(list("bcfgjkqwxz"), 5)) for _ in FOREIGN)
    names = FOREIGN if seed % 2 else dict(zip(FOREIGN, letters, strict=True))
    alive, dead = [(0, 1), (1, 0), (1, 2), ("lebt", "tot")][random.integers(4)]
    files = []
    for number, table in enumerate(tables):
        if "dead" in table:
            table = table.assign(dead=np.where(table["dead"], dead, alive))
        order = ["id", *random.permutation(table.columns.drop("id"))]
        text = table[order].rename(columns=names).to_csv(index=False)
        files.append(upload(text, f"{number}.csv"))
    files, answers = Upload(*files), {}
    while (layout := files.layout(**answers, effects=False)).questions:
        answers = merged(answers, true_answers(layout.questions[0], names, alive))
    cohort = files.cohort(layout)
    scale = 365.25 if cohort.time_unit == "years" else 1

    def read(table, *columns):
        return sorted(rows(table.assign(time=table["time"] * scale)[["id", "time", *columns]]))

    assert {*cohort.covariates} == {names["age"], names["arm"]}
    assert not cohort.description.avoid
    assert read(cohort.patients, "status", names["age"], names["arm"]) == sorted(rows(patients))
    markers = sorted(cohort.markers, key=lambda name: name not in ("hb", names["hb"]))
    assert read(cohort.visits, *markers) == sorted(rows(expected.get("visits", visits[:0])))
    assert read(cohort.events) == sorted(rows(expected.get("events", visits[:0])))
    entry = pd.Series(cohort.follow_up.entry, cohort.ids)[patients["id"]]
    assert (entry.to_numpy() == expected.get("entry", 0)).all()


@pytest.mark.parametrize("seed", range(1, 3))
@pytest.mark.parametrize("shape", SHAPES)
def test_true_answers_lead_to_the_true_cohort(shape, seed):
    check(shape, seed)
