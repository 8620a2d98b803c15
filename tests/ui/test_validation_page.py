"""The Validation page with more models than one chart can hold, run without a browser."""

import re

import dynpred_core as dp
from tests.ui.test_patient_page import Page


def test_the_charts_start_with_the_best_model_and_the_baseline(pbc):
    specs = {"Baseline Cox": dp.Spec("cox")}
    specs |= {name: dp.Spec("landmark", markers=[name]) for name in ("bili", "albumin", "ast")}
    page = Page("validation", pbc, {"Baseline Cox": dp.fit("cox", pbc)}, 3)
    result = dp.validate(specs, pbc, [2], 3, folds=2, horizons=(), subgroups=())
    page.workspace.validation = result

    def calibrated():
        charts = page.test.get("plotly_chart")
        return re.findall('"row">(.*?)<', page.text.split("<table")[-1]), len(charts)

    page.run()
    assert calibrated() == (["Baseline Cox", dp.verdict(result).model], 2)
    page.test.button_group[-1].set_value([])
    page.run()
    assert calibrated() == (list(specs), 4)


def test_the_form_keeps_its_choices_through_a_new_fit_and_another_visit(pbc):
    cox, landmark = dp.fit("cox", pbc), dp.fit("landmark", pbc, markers=["bili"], window=3)
    page = Page("validation", pbc, {"Cox": cox, "First": landmark, "Second": landmark}, 3)
    page.set("multiselect", "Models to set", ["Second"])
    page.set("number_input", "Folds", 3).set("number_input", "Seed", 7)
    page.workspace.put_model("Third", landmark)
    for shown in (page.run(), page.another_tab("validation")):
        assert shown.widget("multiselect", "Models to set").value == ["Second", "Third"]
        assert [shown.widget("number_input", name).value for name in ("Folds", "Seed")] == [3, 7]
    page.set("button_group", "Which patients", "External cohort")
    assert page.widget("file_uploader", "Files")
    assert page.widget("button", "Validate").disabled


def test_the_verdict_starts_on_the_model_from_elsewhere(pbc):
    there, here = pbc.subset(pbc.ids[::2]), pbc.subset(pbc.ids[1::2])
    theirs = dp.fit("cox", there, covariates=["age"], markers=[])
    members = {"Ours": dp.Spec("landmark", markers=["bili"]), "Theirs": theirs}
    page = Page("validation", here, {"Theirs": theirs}, 3)
    page.workspace.validation = dp.validate(members, here, [2], 3, folds=2, subgroups=())
    assert dp.verdict(page.workspace.validation).model == "Ours"
    assert page.run().widget("selectbox", "Verdict on").value == "Theirs"
    assert page.widget("button", "Update the model")
