import shutil

from playwright.sync_api import expect

import dynpred_core as dp
from dynpred_core.evaluation import with_baseline
from dynpred_core.evaluation.wording import with_interval
from tests.browser.driver import csv_files, example_project


def test_validate_two_models_open_the_report_offline_then_test_elsewhere(start, pbc, tmp_path):
    app = start("Validation", example_project("pbc", "cox", "landmark"))
    app.click("Validate")
    app.finish_jobs()

    result = dp.validate(with_baseline({"Landmark": dp.Spec("landmark")}), pbc)
    auc = result.overall.query("model == 'Landmark' and metric == 'auc'").iloc[0]
    expect(app.headline).to_have_text(dp.verdict(result).headline)
    expect(app.keyed("card-verdict")).to_contain_text(with_interval(auc, ".0%"))
    tabs = {
        "Accuracy": 6,
        "Where is it wrong?": 4,
        "Differences": 1,
        "Subgroups": 1,
        "Decisions": 2,
    }
    for tab, charts in tabs.items():
        app.tab(tab)
        expect(app.main.locator(".js-plotly-plot:visible")).to_have_count(charts)

    report = shutil.copy(app.download("Download the report"), tmp_path / "report.html")
    page = app.context.new_page()
    page.goto(report.as_uri())
    expect(page.locator(".lead")).to_have_text(dp.verdict(result).headline)
    expect(page.locator(".js-plotly-plot")).to_have_count(8 + 4 * len(result.landmarks))
    app.requests.remove(report.as_uri())
    page.close()

    app.main.get_by_text("Validate again, in another way").click()
    app.main.get_by_text("External cohort", exact=True).click()
    expect(app.button("Validate")).to_be_disabled()
    app.upload(*csv_files([pbc.patients, pbc.visits, pbc.events])[:2])
    app.main.get_by_text("0 = censored, 1 = cause 1, 2 = cause 2").click()
    app.click("Test on this cohort")
    app.click("Validate")
    expect(app.main).to_contain_text("fitted to these very patients")
    expect(app.headline).to_have_text(dp.verdict(result).headline)
