"""Every lesson at its default settings, and the way from a lesson to the other pages."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from dynpred_core.teaching import LESSONS


def comes_closer(better, worse):
    def holds(numbers):
        missed = numbers[[better, worse]].sub(numbers["True risk"], axis=0).abs().mean()
        return missed[better] < missed[worse]

    return holds


def is_flattered(numbers):
    _, new, own, crossed = numbers.iloc[-1]
    return own - new > 0.05 and abs(crossed - new) < own - new


# By lesson: the point that it is there to make, in its headline and in its chart's numbers.
TAKEAWAYS = {
    "Updating": (
        "The updated prediction comes closer",
        comes_closer("Updated (joint model)", "From entry alone (Cox)"),
    ),
    "Frailty or copula": (
        "The model with a copula comes closer",
        comes_closer("Frailty and copula (JHCM)", "Frailty alone (JFM)"),
    ),
    "Noisy visits": ("The joint model comes closer", comes_closer("Joint model", "Landmark model")),
    "Wrong copula": (
        "The right copula comes closer",
        comes_closer("Right copula (Clayton)", "Wrong copula (Frank)"),
    ),
    "Lines and curves": (
        "The model that can curve comes closer",
        comes_closer("Spline", "Straight line"),
    ),
    "Hindsight": (
        "the model with hindsight",
        lambda table: abs(np.diff(table.iloc[-1, 1:])[0]) < 0.04 < -np.diff(table.iloc[-1, 1:])[1],
    ),
    "In-sample accuracy": ("The model looks better than it is", is_flattered),
    "Bands": (
        "of 20 bands hold",
        lambda table: table["truth"].between(table["lower"], table["upper"]).sum() >= 17,
    ),
}


def test_every_takeaway_holds_and_a_cohort_can_be_opened(app):
    app.go_to("Teaching lab")
    for title in LESSONS:
        words, holds = TAKEAWAYS[title]
        app.keyed("lab-topic").get_by_text(title, exact=True).click()
        expect(app.headline).to_contain_text(words)
        app.idle()
        expect(app.main.locator(".js-plotly-plot")).to_have_count(1)
        assert holds(pd.read_csv(app.download("Numbers"))), title
    app.click("Open this cohort")
    expect(app.headline).to_contain_text("Of 100 people like this")
    expect(app.keyed("workspace")).to_contain_text("Bands (simulated)")
    app.idle()
    app.cancel_jobs()
