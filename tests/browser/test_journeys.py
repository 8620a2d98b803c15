"""From a user's own file to a patient's risk, which must be the library's."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import dynpred_core as dp
from dynpred_core.evaluation import default_window
from dynpred_core.export import excel_bytes
from tests.reference import shared


def library_count(kind, cohort, patient, landmark):
    """Of 100 like this patient, how many have the outcome within the app's default window."""
    window = default_window(cohort)
    model = dp.Spec(kind).aimed_at((), window, None).fit(cohort)
    risk = model.predict(cohort.subset([patient]), landmark, window=window)["risk"].item()
    return f"about {round(100 * risk)} "


def show_from_entry(app, patient):
    app.go_to("Patient")
    app.choose("Patient", str(patient))
    slider = app.keyed("today").get_by_role("slider")
    slider.press("Home")
    app.idle()
    return slider


def test_an_upload_reaches_a_risk_that_no_other_browser_sees(app, new_app):
    path = shared("reference/data/pbc2.csv")
    cohort = dp.read_cohort(path)
    app.use_files(path)
    expect(app.headline).to_contain_text("312 patients")
    app.fit(["landmark"])

    slider = show_from_entry(app, 4)
    expect(app.headline).to_contain_text(library_count("landmark", cohort, 4, 0))
    slider.press("ArrowRight")
    expect(app.headline).to_contain_text(library_count("landmark", cohort, 4, 0.5))
    slider.press("ArrowRight")
    second_visit = cohort.subset([4]).visits["time"].iloc[1]
    expect(app.headline).to_contain_text(library_count("landmark", cohort, 4, second_visit))

    other = new_app(app.page.url)
    expect(other.headline).to_have_text("There is no cohort yet.")
    assert "312" not in other.page.locator("body").inner_text()


def test_readmissions_give_a_curve_under_each_recurrent_model(app):
    path = shared("reference/data/readmission.csv")
    cohort, kinds = dp.read_cohort(path, time_unit="days"), ("jfm", "jhcm", "tvjhcm")
    app.upload(path)
    app.choose("Time unit", "days")
    app.click("Use this cohort")
    app.fit(kinds)
    app.tab("Compare")
    expect(app.main).to_contain_text("fits best by AIC")

    show_from_entry(app, 1).press("ArrowRight")
    first_event = cohort.subset([1]).events["time"].iloc[0]
    for kind in kinds:
        app.choose("Model", kind.upper())
        expect(app.headline).to_contain_text(library_count(kind, cohort, 1, first_event))
        expect(app.keyed("chart-outlook").locator(".js-line").first).to_be_attached()


def test_saved_work_gives_the_same_risk_after_clearing(app, pbc, tmp_path):
    entry = pd.Timestamp("2001-03-15")
    days = pd.to_timedelta(np.rint(pbc.time * 365.25), "D")
    sheet = {"Patient ID": pbc.ids, "Entry date": entry, "Last contact": entry + days}
    sheet |= {"Status": 1 + (pbc.status == 1), "Age": pbc.patients["age"]}
    book = tmp_path / "clinic.xlsx"
    book.write_bytes(excel_bytes({"patients": pd.DataFrame(sheet)}))
    risk = library_count("cox", dp.read_cohort(book, status={1: "censored", 2: "death"}), 3, 0)

    app.upload(book)
    app.choose("Status = 1", "censored")
    app.choose("Status = 2", "death")
    app.click("Use this cohort")
    app.fit(["cox"], bands=True)
    show_from_entry(app, 3)
    expect(app.headline).to_contain_text(f"{risk}(")
    headline = app.headline.inner_text()

    app.go_to("Models")
    app.tab("Save and open")
    project, model = (app.download(f"Save {what}").read_bytes() for what in ("project", "model"))
    app.give_saved(project[:-50])
    expect(app.main).to_contain_text("damaged")
    app.give_saved(model)
    app.click("Use this model")
    expect(app.headline).to_contain_text("2 models predict death")

    app.click("Clear data")
    app.click("Clear everything")
    app.open_project(project)
    show_from_entry(app, 3)
    expect(app.headline).to_have_text(headline)
