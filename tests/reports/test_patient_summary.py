from dataclasses import replace

import pytest

import dynpred_core as dp
from dynpred_core.reports.patient import held_out_accuracy, patient_summary
from dynpred_core.review.case import Case
from dynpred_core.review.outlook import cohort_curve, outlook
from dynpred_core.review.risks import Forecaster

SPEC = dp.Spec("landmark", markers=["bili"], window=3)


def summary(cohort, name="Patient 4"):
    case = Case.of(cohort, 4)
    found = outlook(Forecaster(SPEC.fit(cohort), 3), case, 2)
    page = patient_summary(name, found, case, cohort_curve(cohort, 2, 3, None), [name], name)
    return page[page.index("<body>") :]


def test_it_gives_the_risk_and_neither_the_outcome_nor_later_visits(pbc):
    risk = SPEC.fit(pbc).predict(pbc, {4: 2}, window=3)["risk"].item()
    page = summary(pbc)
    assert f"about {100 * risk:.0f} die or have a transplant within 3 years" in page
    assert page.count('<i class="on">') == round(100 * risk)
    assert "5.27" not in page
    assert "3.2 mg" in page
    assert "5.3 mg" not in page


def test_users_text_stays_text(pbc):
    text = "<img src=x>"
    described = dp.Description(text, {1: text, 2: text}, text, {"bili": text}, {"bili": text})
    page = summary(replace(pbc, description=described), text)
    assert "<img" not in page
    assert "\\u003cimg" not in page
    assert "&lt;img src=x&gt;" in page


@pytest.fixture(scope="module")
def validation(pbc):
    return dp.validate({"Mine": SPEC}, pbc, [2], 3, folds=2, horizons=(), subgroups=())


def test_accuracy_is_given_only_for_the_model_and_outcome_that_were_validated(pbc, validation):
    model = SPEC.fit(pbc)

    def words(result, name, cause=None):
        found = outlook(Forecaster(model, 3, cause), Case.of(pbc, 4), 2)
        return held_out_accuracy(result, name, found)

    auc = validation.overall.query("metric == 'auc' and model == 'Mine'")["estimate"].item()
    assert f"2-fold cross-validation: AUC {auc:.2f}" in words(validation, "Mine")
    for other in ((None, "Mine"), (validation, "Another"), (validation, "Mine", 1)):
        assert "has not been measured" in words(*other)
