"""The Cohort and Models pages, run without a browser."""

from dataclasses import fields

import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.models.registry import KINDS
from dynpred_core.ui import fitting, saving
from dynpred_core.ui.models import learnt
from dynpred_core.ui.models.options import NOT_ASKED
from dynpred_core.ui.workspace import FITTING
from tests.ui.test_patient_page import app_test


def open_page(name, cohort):
    page, workspace = app_test(name)
    workspace.set_cohort(cohort)
    return run(page), workspace


def run(page):
    page.run()
    assert not page.exception
    return page


def labelled(widgets, start):
    return next(each for each in widgets if each.label.startswith(start))


def press_fit(page):
    next(button for button in page.button if button.label == "Fit models").click()
    run(page)


@pytest.fixture
def asked(monkeypatch):
    """The requests that the form makes, which are not carried out."""
    requests = []
    monkeypatch.setattr(fitting, "start_fitting", lambda _, request: requests.append(request))
    return requests


def test_the_untouched_form_asks_for_every_kind_with_its_defaults(asked):
    page, _ = open_page("models", dp.example("cardio"))
    press_fit(page)
    assert list(asked[0].specs) == [dp.Spec(kind) for kind in KINDS]


def test_the_form_passes_on_the_question_and_the_options(asked, pbc):
    page, workspace = open_page("models", pbc)
    edition = workspace.edition
    labelled(page.selectbox, "Outcome").set_value(1)
    labelled(page.number_input, "How far").set_value(2)
    page.number_input(f"landmark-ridge-{edition}").set_value(0)
    page.text_input(f"landmark-landmarks-{edition}").set_value("0, one")
    assert "must be numbers" in run(page).error[0].value
    assert any("cannot tell the causes apart" in caption.value for caption in page.caption)
    page.text_input(f"landmark-landmarks-{edition}").set_value("0, 1.5")
    press_fit(run(page))
    assert workspace.question == (1, 2, False)
    assert dp.Spec("landmark", ridge=0, landmarks=[0, 1.5]) in asked[0].specs
    assert "copula" not in [spec.kind for spec in asked[0].specs]
    labelled(page.selectbox, "The other causes").set_value("count as censoring")
    press_fit(run(page))
    assert set(workspace.cohort.status) == {0, 1}
    assert "copula" in [spec.kind for spec in asked[1].specs]


@pytest.mark.parametrize("kind", KINDS)
def test_every_option_on_the_form_has_a_label_in_words(kind):
    asked = [each for each in fields(dp.Spec(kind).options) if each.name not in NOT_ASKED]
    assert [each.name for each in asked if "label" not in each.metadata] == []


def test_a_spline_goes_to_every_kind_that_can_give_the_column_one(asked, pbc):
    page, _ = open_page("models", pbc)
    labelled(page.multiselect, "Columns whose effect").set_value(["age", "bili"])
    press_fit(page)
    smooth = {spec.kind: spec.options.smooth for spec in asked[0].specs}
    assert (smooth["landmark"], smooth["joint"]) == (("age", "bili"), ("age",))


def test_the_form_follows_the_window_of_a_saved_model(pbc):
    page, workspace = open_page("models", pbc)
    saving.add_model(workspace, pbc, dp.fit("landmark", pbc, markers=["bili"], window=1.5))
    assert labelled(run(page).number_input, "How far").value == 1.5


def test_a_card_names_its_copula_family(hf_action):
    page, workspace = open_page("models", hf_action)
    page.selectbox(f"jhcm-family-{workspace.edition}").set_value("frank")
    assert any("Frank copula" in each.value for each in run(page).markdown)


def test_every_kind_shows_its_results():
    cardio = dp.example("cardio")
    cohort = cardio.subset(cardio.ids[:150])
    page, workspace = open_page("models", cohort)
    specs = [dp.Spec(kind, covariates=["age"], markers=["sbp"]) for kind in KINDS][:-1]
    specs.append(dp.Spec("ensemble", members=["cox", "landmark"]))
    fitting.start_fitting(workspace, fitting.Request(specs, 0))
    assert workspace.jobs.get(FITTING).ended.wait(300)
    workspace.jobs.collect()
    assert len(workspace.models) == len(KINDS), workspace.problems
    run(page)
    for name in workspace.models:
        page.pills[0].set_value(name)
        run(page)
        assert workspace.jobs.get(learnt.JOB).ended.wait(120)
        workspace.jobs.collect()
        assert "Mean risk" in str([each.proto.spec for each in run(page).get("plotly_chart")]), name
        assert not page.error and not workspace.jobs.running(), name


@pytest.mark.parametrize("status", [0, 1])
def test_the_cohort_page_describes_one_patient_with_an_unmeasured_marker(status):
    patients = pd.DataFrame({"id": ["a"], "time": [2.0], "status": [status], "age": [None]})
    visits = pd.DataFrame({"id": "a", "time": [0.0, 1, 3], "crp": 4.0, "ldl": float("nan")})
    events = pd.DataFrame({"id": ["a"], "time": [1.0]})
    page, _ = open_page("cohort", dp.Cohort.from_tables(patients, visits, events))
    assert page.metric[0].value == "1"
    assert len(page.get("plotly_chart")) == 3 + status  # with no outcome, no survival curve
    assert any(button.proto.label == "Rows" for button in page.get("download_button"))
