import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from tests.cli.test_commands import run  # noqa: F401
from tests.models.multistate.chains import markov_tables

FILES = "ward.csv falls.csv"


def write_files(rates):
    patients, events = markov_tables(120, np.array(rates))
    patients = patients.rename(columns={"time": "followup_years", "status": "died"})
    patients.to_csv("ward.csv", index=False)
    events.rename(columns={"time": "event_years", "type": "event_type"}).to_csv(
        "falls.csv", index=False
    )
    return dp.read_cohort(*FILES.split())


def table(said):
    return pd.read_csv(io.StringIO(said.out))


def test_states_events_and_their_validation(run):  # noqa: F811
    cohort = write_files([[0.25, 0.06], [0, 0.4]])
    run(f"fit {FILES} -m multistate --replicates 4 -o m.dynpred")
    model = dp.load("m.dynpred")
    states = table(run(f"states m.dynpred {FILES} --landmark 1 --time 3"))
    assert states["upper"].to_numpy() == pytest.approx(model.states(cohort, 1, [3])["upper"])
    said = run(f"events m.dynpred {FILES} --window 2")
    ranked = table(run(f"predict m.dynpred {FILES} --window 2 --event fall"))
    assert "Patients left out" in said.err
    assert ranked["risk"][0] == pytest.approx(table(said)["chance"].max())
    said = run(f"validate {FILES} -m multistate --landmark 1 --window 2 --folds 2 --report r.html")
    assert "The state 2 years later" in said.out
    assert "At least one event within 2 years" in Path("r.html").read_text(encoding="utf-8")


def test_a_model_of_the_first_event_ends_new_files_there_too(run):  # noqa: F811
    cohort = write_files([[0.25, 0.06], [0, 0.4]])
    run(f"fit {FILES} -m landmark --ending-at fall --cause fall --replicates 0 -o m.dynpred")
    said = run(f"predict m.dynpred {FILES} --window 1 --cause fall")
    assert "The risk is of fall" in said.err
    assert len(table(said)) == (cohort.ending_at(["fall"]).status == 0).sum()


def test_files_with_no_deaths_give_their_events(run):  # noqa: F811
    write_files([[0.8], [0.8]])
    assert "multistate or jfm" in run(f"fit {FILES} -o m.dynpred", code=1).err
    run(f"fit {FILES} -m multistate --replicates 0 -o m.dynpred")
    found = table(run(f"events m.dynpred {FILES} --landmark 0 --window 2"))
    assert found["expected"].mean() == pytest.approx(1.6, 0.15)
    assert "repeat events alone" in run("card m.dynpred -o card.html", code=1).err
