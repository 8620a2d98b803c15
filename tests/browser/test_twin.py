import re
from io import BytesIO

import pandas as pd
from playwright.sync_api import expect

import dynpred_core as dp
from dynpred_core.cohort.wording import in_hundred, percent
from dynpred_core.review.case import Case
from dynpred_core.review.twin_answers import chance_of_passing
from dynpred_core.review.twins import TwinMaker
from tests.browser.driver import example_project


def open_at_entry(start, project, patient):
    app = start("Digital twin", project)
    app.choose("Patient", patient)
    app.keyed("today").get_by_role("slider").press("Home")
    app.idle()
    return app, dp.load(BytesIO(project)).models


def ask(app, question):
    app.main.get_by_text(question, exact=True).click()
    app.idle()
    return app.main.locator(".dp-figure")


def test_a_twin_on_pbc(start, pbc):
    app, models = open_at_entry(start, example_project("pbc", "cox", "backward"), "4")
    model = models["Backward"]
    risk = model.predict(pbc.subset([4]), 0, window=3)["risk"].item()
    expect(app.headline).to_contain_text(f"about {in_hundred(risk)} end in death or transplant")
    expect(app.main.locator(".js-plotly-plot")).to_have_count(4)

    figure = ask(app, "Chance of an underlying level passing a value")
    level = app.main.get_by_role("spinbutton", name=re.compile("Level"))
    level.fill("3")
    level.press("Enter")
    expect(app.main.locator(".dp-reply")).to_contain_text("Bilirubin is at or above 3 mg/dl")
    chance = chance_of_passing(TwinMaker(model), Case.of(pbc, 4), 0, 3, "bili", 3, True)
    expect(figure).to_have_text(percent(chance.estimate))

    app.headline.scroll_into_view_if_needed()  # a list that opens mid-scroll closes again
    app.idle()
    app.choose("Model", "Baseline Cox")
    expect(app.main.locator(".dp-detail")).to_contain_text("drawn from the backward model")
    app.tab("Future covariates")
    expect(app.main.locator(".js-plotly-plot")).to_have_count(6)
    app.tab("Synthetic cohort")
    sheets = pd.read_excel(app.download("Download the synthetic cohort"), None, engine="calamine")
    assert len(sheets["patients"]) == 500
    assert "bili" in sheets["visits"]
