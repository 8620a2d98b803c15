import io

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from tests.cli.test_commands import run  # noqa: F401
from tests.transport.sites import tables

FILES = "patients.csv labs.csv admissions.csv"


def export(patients, visits, events):
    names = np.array(["alive", "death", "transplant"])
    patients = patients.assign(status=names[patients["status"]])
    patients.rename(columns={"time": "followup_years"}).to_csv("patients.csv", index=False)
    visits.rename(columns={"time": "visit_years"}).to_csv("labs.csv", index=False)
    events.rename(columns={"time": "admission_years"}).to_csv("admissions.csv", index=False)


@pytest.fixture
def clinic(run):  # noqa: F811
    export(*tables(400, 1))
    run(f"fit {FILES} -m landmark --window 2 --replicates 0 -o m.dynpred")
    return run


def test_three_broken_exports_stop_with_their_cause_and_a_healthy_one_passes(clinic):
    patients, visits, events = tables(150, 2)
    export(patients, visits, events)
    for asked in ("--window 2", "--window 2 --landmark 1"):
        assert "differ from" not in clinic(f"predict m.dynpred {FILES} {asked}").err
        said = clinic(f"predict m.dynpred patients.csv labs.csv {asked}", code=1)
        assert "table of events seems to be missing" in said.err and not said.out
    export(patients.assign(age=np.nan), visits, events)
    said = clinic(f"predict m.dynpred {FILES} --window 2", code=1).err
    assert "'age' has no value" in said and "add --accept age." in said
    listed = clinic(f"predict m.dynpred {FILES} --window 2 --accept age").out
    assert (pd.read_csv(io.StringIO(listed))["unknown"] == "age").all()
    export(patients, visits.rename(columns={"creatinine": "crea_enz"}), events)
    assert "creatinine" in clinic(f"predict m.dynpred {FILES} --window 2", code=1).err


def test_a_lab_test_that_is_renamed_in_a_long_table_stops_the_run(run):  # noqa: F811
    def long(patients, visits, events, name):
        tests = visits.assign(urea=7 + visits["id"] % 5 / 3).rename(columns={"creatinine": name})
        export(patients, tests.melt(["id", "time"], var_name="test", value_name="result"), events)

    long(*tables(300, 1), "creatinine")
    run(f"fit {FILES} -m landmark --window 2 --replicates 0 -o m.dynpred")
    long(*tables(100, 2), "creatinine (enzymatic)")
    assert "'creatinine'" in run(f"predict m.dynpred {FILES} --window 2", code=1).err


@pytest.mark.parametrize(
    "text", ["id,age,sex,creatinine\nA,71,male,2.5", "Age,Sex,Creatinine\n71,male,2.5"]
)
def test_a_one_row_file_is_a_patient_at_entry(clinic, tmp_path, text):
    (tmp_path / "one.csv").write_text(text)
    listed = pd.read_csv(io.StringIO(clinic("predict m.dynpred one.csv --window 2").out))
    patient = dp.Cohort.from_tables(
        pd.DataFrame({"id": [1], "time": 0, "status": 0, "age": 71, "sex": "male"}),
        pd.DataFrame({"id": [1], "time": 0, "creatinine": 2.5}),
    )
    expected = dp.load("m.dynpred").predict(patient, 0, window=2)["risk"].item()
    assert listed["risk"].item() == pytest.approx(expected)


def test_update_saves_the_librarys_model_with_its_figures_for_the_card(clinic, tmp_path):
    export(*tables(400, 2, death=2, transplant=2))
    said = clinic(f"update m.dynpred {FILES} -o local.dynpred").out
    assert "multiplied by" in said and "The updated model" in said
    expected = dp.update(dp.load("m.dynpred"), dp.read_cohort(*FILES.split()))
    assert dp.load("local.dynpred").parameters == pytest.approx(expected.parameters)
    clinic("card local.dynpred -o card.html")
    assert "5-fold cross-validation" in (tmp_path / "card.html").read_text(encoding="utf-8")
    assert "one of the inputs" in clinic(f"update m.dynpred {FILES} -o m.dynpred", code=1).err


def test_a_fit_keeps_its_validation_and_sites_are_listed(clinic):
    clinic(f"fit {FILES} -m cox --window 2 --replicates 0 --validate -o v.dynpred")
    assert "auc" in dp.load("v.dynpred").training.validations[0].measures
    said = clinic(f"validate {FILES} -m cox --landmark 0 --window 2 --sites sex").out
    assert "Held out" in said and "female" in said
