from playwright.sync_api import expect

import dynpred_core as dp
from dynpred_core.cohort.wording import in_hundred
from dynpred_core.export import csv_bytes
from dynpred_core.review.case import Case
from tests.browser.driver import example_project


def test_a_model_developed_on_rotterdam_is_a_calculator_in_an_empty_app(start):
    app = start("Models", example_project("rotterdam", "landmark"))
    app.tab("Save and open")
    saved = app.download("Save model")

    colleague = start("Cohort")
    colleague.unfold("Open saved work")
    colleague.give_saved(saved.read_bytes())
    colleague.click("Use it as a calculator")
    for label, text in (("Age at surgery", "61"), ("Positive lymph nodes", "7"), ("Name", "Mrs A")):
        colleague.main.get_by_label(label).first.fill(text)
    colleague.choose("Tumour size", "over 50 mm")
    colleague.unfold("Since entry: today, visits and events")
    colleague.choose("Times are given as", "Dates like 31/03/2024")
    colleague.main.get_by_label("Date of entry").fill("01/03/2021")
    colleague.main.get_by_label("Today", exact=True).fill("01/09/2023")
    colleague.main.get_by_label("Each recurrence").fill("01/02/2023")
    colleague.click("Show this patient")

    case = Case.new(dp.example("rotterdam")).with_event(702 / 365.25)
    case = case.with_covariates({"age": 61, "nodes": 7, "size": "over 50 mm"})
    risk = dp.load(saved).predict(case.alone(), 914 / 365.25, window=5)["risk"].item()
    expect(colleague.headline).to_contain_text(f"about {in_hundred(risk)} ")
    assert f"about {in_hundred(risk)} " in colleague.download("Summary").read_text()
    colleague.go_to("Digital twin")
    expect(colleague.main.locator(".js-plotly-plot").first).to_be_visible()


def test_a_model_is_validated_on_gbsg_and_updated(start, tmp_path):
    rotterdam, gbsg = dp.example("rotterdam").ending_at(["recurrence"]), dp.example("gbsg")
    model = dp.fit("landmark", rotterdam, window=3)
    dp.save(dp.Project(rotterdam, {"Landmark": model}, window=3), tmp_path / "p.dynpred")
    app = start("Validation", (tmp_path / "p.dynpred").read_bytes())
    app.main.get_by_text("External cohort", exact=True).click()
    app.idle()

    def upload(patients):
        patients = patients.rename(columns={"time": "time (years)", "status": "event"})
        app.upload({"name": "gbsg.csv", "mimeType": "text/csv", "buffer": csv_bytes(patients)})
        app.click("Test on this cohort")

    upload(gbsg.patients.drop(columns="nodes"))
    expect(app.main).to_contain_text("needs “nodes”, which these files lack")
    expect(app.button("Validate")).to_be_disabled()
    app.remove_files()
    upload(gbsg.patients)
    app.click("Validate")
    app.finish_jobs()
    app.main.get_by_text("They are the same outcome").click()
    app.click("Update the model")
    app.finish_jobs()

    expect(app.keyed("card-update")).to_contain_text("The updated model")
    updated = dp.load(app.download("Save the updated model"))
    risks = [
        m.predict(gbsg, 0, window=3)["risk"] for m in (updated, dp.update(model, gbsg, window=3))
    ]
    assert (risks[0] - risks[1]).abs().max() < 1e-6
    assert len(updated.training.validations) == 1
