"""Pages that show a model beside patients whom it did not learn from, run without a browser."""

from dataclasses import replace

import pytest

import dynpred_core as dp
from dynpred_core.cohort.wording import percent
from dynpred_core.ui.saving import add_model
from tests.ui.test_patient_page import NEW_LEVEL, Page, current_patients


@pytest.fixture(scope="module")
def model(pbc):
    return dp.fit("landmark", pbc, covariates=["age", "sex"], markers=["bili", "edema"], window=3)


@pytest.mark.parametrize("name", ["patient", "twin", "worklist"])
def test_each_page_shows_death_however_the_cohort_numbers_it(pbc, model, name):
    described = replace(pbc.description, causes={1: "transplant", 2: "death"})
    swapped = replace(
        pbc, patients=pbc.patients.assign(status=-pbc.status % 3), description=described
    )
    ours, theirs = (
        Page(name, cohort, {"Landmark": model}, 3, 156, (code, 3)).text
        for cohort, code in ((pbc, 1), (swapped, 2))
    )
    headline = next(part for part in ours.split("<") if "dp-answer" in part and "within" in part)
    assert headline in theirs
    assert "transplant" not in headline


def test_an_older_model_takes_the_proviso_of_the_question_that_it_is_opened_under(pbc):
    fitted = dp.fit("cox", pbc.censor([2]))
    older = replace(fitted, training=replace(fitted.training, censored_causes=()))
    page = Page("worklist", pbc, {}, 3, question=(1, 3, True))
    add_model(page.workspace, page.workspace.cohort, older)
    assert "death within 3 years, as if transplant could not happen" in page.run().text


def test_a_new_file_has_its_own_filters_and_the_models_labels(pbc, model):
    page = Page("worklist", pbc, {"Landmark": model}, 3).set("text_input", "Find a patient", "25")

    def unfolded():
        page.test.session_state[f"new-file-{page.workspace.edition}"] = True
        return page

    unfolded().run().widget("file_uploader", "Files").set_value(
        [current_patients("visit_years", 1)]
    )
    unfolded().run().test.radio[0].set_value(NEW_LEVEL)
    unfolded().run()
    shown = unfolded().press("Score these patients").test.dataframe[0].value
    scoring = page.workspace.kept["worklist"]
    assert shown["Patient"].tolist() == ["901"]
    assert shown["chance"].tolist() == [percent(scoring.table["risk"][0])]
    assert scoring.cohort.description.label("bili") == "Bilirubin (mg/dl)"
    assert page.press("Back to the cohort").widget("text_input", "Find a patient").value == "25"
