"""The way from a lesson to its numbers, and to the other pages."""

import pandas as pd
from playwright.sync_api import expect

from tests.teaching.takeaways import TAKEAWAYS


def test_a_lesson_gives_its_numbers_and_its_cohort_can_be_opened(start, stalls):
    app, (words, holds) = start("Teaching lab"), TAKEAWAYS["Bands"]
    app.keyed("lab-topic").get_by_text("Bands", exact=True).click()
    expect(app.headline).to_contain_text(words)
    app.idle()
    expect(app.main.locator(".js-plotly-plot")).to_have_count(1)
    assert holds(pd.read_csv(app.download("Numbers")))
    with stalls.holding("additive"):
        app.click("Open this cohort")
        expect(app.headline).to_contain_text("Of 100 people like this")
        expect(app.keyed("workspace")).to_contain_text("Bands (simulated)")
        app.idle()
        app.cancel_jobs()
