import io
import re
import shlex

import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.cli import main
from tests.models import cohorts


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder that holds a clinic's two files."""
    monkeypatch.chdir(tmp_path)
    patients, visits, _ = cohorts.tables()
    patients = patients.assign(status=1 + (patients["status"] > 0))
    patients.rename(columns={"time": "followup_years"}).to_csv("patients.csv", index=False)
    visits.rename(columns={"time": "visit_years"}).to_csv("labs.csv", index=False)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            main([word for each in arguments for word in ([each] if "{" in each else each.split())])
        said = capsys.readouterr()
        assert stop.value.code == code, said.err
        return said

    return run


ANSWER = ("--answer", 'status={1: "censored", 2: "death"}')


def test_from_an_ambiguous_file_to_a_nightly_worklist(run):
    question = run("check patients.csv labs.csv", code=1).err
    assert "--answer 'status=" in question
    assert "160 patients" in run("check patients.csv labs.csv --save-layout l.json", *ANSWER).out
    run(
        "fit patients.csv labs.csv --layout l.json -m landmark --window 2",
        "--replicates 10 -o m.dynpred",
    )
    run("predict m.dynpred patients.csv labs.csv --window 1 -o list.xlsx")
    cohort = dp.read_cohort("patients.csv", "labs.csv", layout="l.json")
    expected = dp.worklist(dp.load("m.dynpred"), cohort, 1, intervals=None)
    listed = pd.read_excel("list.xlsx", engine="calamine")
    for column in ("risk", "risk_upper"):
        assert listed[column].tolist() == pytest.approx(expected[column].tolist(), nan_ok=True)
    assert listed["risk"].notna().sum() > 20


@pytest.mark.parametrize(
    "text",
    [
        "id,time,state\n1,30,1\n2,60,2\n3,,2\n",
        "id,days,age\n1,30,60\n2,60,70\n",
        'id;days;it\'s "$x";wbc\n1;30;yes;1.234\n2;60;no;980\n',
        "id,entry,exit,dead\n1,01/02/2020,03/04/2021,1\n",
    ],
)
def test_every_suggested_answer_pastes_as_it_is(capsys, tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text)

    def offered(flags):
        with pytest.raises(SystemExit) as stop:
            main(["check", str(path), *flags])
        found = re.findall(r"(?:Answer like this|Or): (.*)", capsys.readouterr().err)
        assert bool(found) == bool(stop.value.code)
        return list(map(shlex.split, found))

    flags = []
    while answers := offered(flags):
        assert answers[0] not in offered(flags + answers[-1]) or len(answers) > 2
        flags += answers[0]
        assert len(flags) < 12


def test_predict_and_simulate_give_the_librarys_numbers(run, pbc):
    run(
        "fit example:pbc -m joint --set markers=bili --set prior=false",
        "--replicates 0 --project -o p.dynpred",
    )
    model = dp.fit("joint", pbc, markers=["bili"], prior=False)
    risks = run("predict p.dynpred p.dynpred --landmark 3 --time 4 --time 6").out
    written = pd.read_csv(io.StringIO(risks), keep_default_na=False)
    pd.testing.assert_frame_equal(written, model.predict(pbc, 3, [4, 6]))
    run("simulate p.dynpred example:pbc --patient 2 --landmark 3 --window 2 --draws 9 -o t.csv")
    expected = model.simulate(pbc.subset([2]), 3, [5], draws=9, seed=0)
    pd.testing.assert_frame_equal(pd.read_csv("t.csv"), expected)


def test_current_patients_need_no_outcome_and_may_have_one_visit_each(run, tmp_path):
    run("fit example:pbc -m landmark --set markers=bili --set covariates=age -o m.dynpred")
    (tmp_path / "today.csv").write_text("id,age,visit_years,bili\nA,50,1,0.8\nB,60,2,9.5\n")
    listed = pd.read_csv(io.StringIO(run("predict m.dynpred today.csv --window 3").out))
    assert listed[["id", "landmark"]].to_numpy().tolist() == [["B", 2], ["A", 1]]
    assert listed["risk"][0] > 5 * listed["risk"][1]


def test_validate_prints_a_verdict_and_writes_the_measures_and_report(run, pbc, tmp_path):
    said = run(
        "validate example:pbc -m landmark --set markers=bili,albumin --landmark 2 --window 3",
        "--cause death --folds 3 -o v.csv --report v.html",
    )
    spec = dp.Spec("landmark", markers=["bili", "albumin"])
    expected = dp.validate({"Landmark": spec}, pbc, [2], 3, folds=3, cause=1).metrics
    written = pd.read_csv("v.csv").query("model == 'Landmark'")
    assert written["estimate"].tolist() == pytest.approx(expected["estimate"].tolist())
    assert "death within 3 years" in said.out
    assert "Baseline Cox" in (tmp_path / "v.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check absent.csv", "absent.csv"),
        ("fit example:pbc -m jfm -o m.dynpred", "needs repeat events"),
        ("fit example:pbc -m cox --set colour=red -o m.dynpred", "no option 'colour'"),
        ("fit example:pbc -m cox --cause flu -o m.dynpred", "death (1), transplant (2)"),
        ("fit example:pbc -o absent/m.dynpred", "no folder"),
        ("predict patients.csv labs.csv --window 1", "not a DynPred file"),
        ("predict m.dynpred labs.csv --window 1 -o labs.csv", "one of the inputs"),
    ],
)
def test_an_error_is_one_line_that_names_its_cause(run, arguments, message):
    said = run(arguments, code=1)
    assert message in said.err
    assert (said.out, len(said.err.splitlines())) == ("", 1)


def test_a_model_in_months_does_not_take_bare_times_for_years(run):
    patients = cohorts.tables()[0]
    patients.assign(status=0).to_csv("bare.csv", index=False)
    patients.rename(columns={"time": "fu_months"}).to_csv("named.csv", index=False)
    status = ("--answer", 'status={0: "censored", 1: "death", 2: "death"}')
    run("check named.csv -o tables.xlsx", *status)
    assert "Times are in months" in run("check tables.xlsx").out
    run("fit tables.xlsx -m cox --replicates 0 -o m.dynpred")
    assert "time unit" in run("predict m.dynpred bare.csv --window 1", code=1).err
