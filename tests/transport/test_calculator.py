"""The calculator and the pages' checks, without a browser."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.cohort.wording import in_hundred
from dynpred_core.review.outlook import cohort_curve
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.stand_in import stand_in, training_curve
from dynpred_core.review.typed_records import Clock, today_of, with_events, with_visits
from dynpred_core.ui.calculator import open_calculator
from tests.models import cohorts
from tests.transport.sites import DESCRIBED, site, tables
from tests.ui.test_patient_page import Page, app_test


def calculator(model):
    page = Page.__new__(Page)
    page.test, page.workspace = app_test("patient")
    open_calculator(page.workspace, model)
    return page.run()


def test_pasted_rows_with_dates_give_the_risk_of_the_same_record_in_a_cohort(developed):
    cohort = stand_in(developed)
    clock = Clock(cohort, 0.0, "31/03/2024", "1.3.2020")
    visits = "when, creatinine\n01/03/2020, 1.1\n\nDate\tCreatinine\r\n 01/03/2021\t2.4\n5/3/2020\t"
    case = with_events(with_visits(dp.Case.new(cohort), visits, clock), "02/03/2020 12:00", clock)
    same = dp.Cohort.from_tables(
        pd.DataFrame({"id": [0], "time": 5, "status": 0, "age": np.nan, "sex": "male"}),
        pd.DataFrame({"id": 0, "time": [0, 365 / 365.25], "creatinine": [1.1, 2.4]}),
        pd.DataFrame({"id": 0, "time": [1.5 / 365.25]}),
    )
    today, typed = today_of(case, "", clock), case.with_covariates({"sex": "male"}).alone()
    assert developed.predict(typed, today, window=2).equals(
        developed.predict(same, today, window=2)
    )
    for row, reason in (
        ("03/31/2021, 1", "Line 2 of the visits needs a date like 31/03/2024"),
        (", 1", "needs a date"),
        ("01/03/2022, 1,5", "2 values after the time, for 1 marker"),
        ("01/03/2022\t1,5", "needs a number such as 1.5"),
        ("01/03/2021, 3", "a second value"),
        ("when, urea", "No marker is called 'urea'"),
    ):
        with pytest.raises(dp.DataError, match=reason):
            with_visits(case, f"when, creatinine\n{row}", clock)
    with pytest.raises(dp.DataError, match="has too much"):
        with_events(case, "1,5", Clock(cohort, 0.0))
    with pytest.raises(dp.DataError, match="before the latest"):
        today_of(case, "01/01/2021", clock)


@pytest.mark.parametrize("cause", [None, 2])
def test_the_model_carries_its_cohorts_average_curve(developed, home, cause):
    carried = training_curve(Forecaster(developed, 2, cause), stand_in(developed), 1.3)
    assert carried["risk"].tolist() == pytest.approx(
        cohort_curve(home, 1.3, 2, cause)["risk"], abs=0.006
    )


def test_late_entry_is_asked_for_and_the_stand_in_is_never_a_patient():
    cohort = dp.Cohort.from_tables(*cohorts.whole_record_tables())
    model = dp.fit("landmark", cohort, window=2)
    page = calculator(model).press("Show this patient")
    assert "Give the time at entry" in page.test.error[0].value
    page.widget("number_input", "Years since time 0").set_value(1.0)
    page.widget("number_input", "enzyme").set_value(3.0)
    page.press("Show this patient")
    case = dp.Case.new(cohort, 1.0).with_visit(1.0, {"enzyme": 3.0})
    risk = model.predict(case.alone(), 1, window=2)["risk"].item()
    assert f"about {in_hundred(risk)} " in page.text
    assert page.widget("selectbox", "Patient").options == ["New patient 1"]
    for name in ("models", "validation", "worklist"):
        assert "There is no cohort yet" in page.another_tab(name).text


@pytest.mark.parametrize("kind", ["ensemble", "joint", "jfm"])
def test_a_released_model_is_a_calculator_too(kind):
    saved = dp.load(Path(__file__).parents[1] / "storage/saved/version-2/project.dynpred")
    page = calculator(saved.models[kind]).press("Show this patient")
    assert "Of 100 people" in page.text and not page.test.error
    assert not page.another_tab("twin").test.error


def test_the_worklist_waits_until_a_fault_is_accepted(developed):
    patients, visits, _ = tables(100, 2)
    cohort = dp.Cohort.from_tables(patients, visits, description=DESCRIBED)
    page = Page("worklist", cohort, {"Landmark (saved)": developed}, 2)
    assert "table of events seems to be missing" in page.test.error[0].value
    assert not page.test.dataframe
    assert "highest risk" in page.set("checkbox", "The files are right", True).text


def test_sites_are_left_out_from_the_page_and_drawn():
    cohort = site(400, 1)
    page = Page("validation", cohort, {"Baseline Cox": dp.fit("cox", cohort)}, 2)
    page.set("button_group", "Which patients", "By site")
    assert page.widget("button", "Validate").disabled
    page.set("selectbox", "Column", "sex").press("Validate")
    page.workspace.jobs.get("validate").ended.wait(60)
    page.workspace.jobs.collect()
    drawn = page.run().test.get("plotly_chart")[0].proto.spec
    assert "All together" in drawn and "female" in drawn


def test_a_saved_model_is_updated_on_the_open_cohort_and_serves_every_page(developed):
    local = site(300, 2, death=3, transplant=3)
    page = Page("validation", local, {"Landmark (saved)": developed}, 2)
    for button, job in (("Validate", "validate"), ("Update the model", "update")):
        page.press(button).workspace.jobs.get(job).ended.wait(60)
        page.workspace.jobs.collect()
        page.run()
    assert "The updated model" in page.text
    updated = page.workspace.models["Landmark (saved) (updated)"]
    assert np.array_equal(updated.parameters, dp.update(developed, local, window=2).parameters)
    page.workspace.drop_models(["Landmark (saved)"])
    for name in ("patient", "worklist", "models"):
        tab = page.another_tab(name)
        assert not tab.test.error
    for title in ("Results", "Compare", "Save and open"):
        tab.test.session_state[f"tabs-{id(None)}-{page.workspace.edition}"] = title
        assert not tab.run().test.error
    assert "Model to save" in [each.label for each in tab.test.selectbox]
