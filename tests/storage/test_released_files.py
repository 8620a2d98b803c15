"""Files that released versions saved, from a simulated cohort. Never regenerate them."""

from pathlib import Path

import pandas as pd
import pytest

import dynpred_core as dp

VERSIONS = sorted((Path(__file__).parent / "saved").iterdir())
NEW = Path(__file__).parent / "new-cohort"


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_every_kind_opens_and_gives_the_risks_that_it_gave(folder):
    project, expected = dp.load(folder / "project.dynpred"), pd.read_csv(folder / "risks.csv")
    models = [*project.models.items(), ("ensemble", dp.load(folder / "model.dynpred"))]
    assert set(project.models) == set(expected["kind"])
    for kind, model in models:
        risks = expected[expected["kind"] == kind]
        predicted = model.predict(project.cohort.subset(risks["id"]), 1, window=project.window)
        for column in ("risk", "risk_upper"):
            assert predicted[column].tolist() == pytest.approx(risks[column].tolist(), abs=1e-4)
        assert len(model.summary())
        assert dp.Layout.from_json(model.training.layout).time_unit == "years"
    assert (len(project.cohort), len(project.cohort.repairs[0].rows)) == (70, 1)
    assert "within 2 years" in str(dp.verdict(project.validation))


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_models_with_other_options_predict_as_they_did_although_cohorts_keep_more(folder):
    """The new cohort has typed events, and visits and events before time 0."""
    project, expected = (
        dp.load(folder / "options/project.dynpred"),
        pd.read_csv(folder / "options/risks.csv"),
    )
    tables = (pd.read_csv(NEW / f"{name}.csv") for name in ("patients", "visits", "events"))
    cohorts = {"new": dp.Cohort.from_tables(*tables), "project": project.cohort}
    assert set(project.models) == set(expected["model"])
    for (name, cohort, landmark), risks in expected.groupby(["model", "cohort", "landmark"]):
        predicted = project.models[name].predict(
            cohorts[cohort].subset(risks["id"]), landmark, window=2
        )
        for column in ("risk", "risk_upper"):
            assert predicted[column].tolist() == pytest.approx(risks[column].tolist(), abs=1e-4), (
                name
            )
    assert all(len(model.summary()) for model in project.models.values())
    # Before version 3, its column `entry` is a covariate: a calendar year.
    assert project.cohort.follow_up.enters_late == (folder.name >= "version-3")
