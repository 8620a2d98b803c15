import re

import numpy as np
import pytest
from markupsafe import escape

import dynpred_core as dp
from dynpred_core.evaluation import with_baseline
from dynpred_core.evaluation.wording import with_interval
from dynpred_core.reports.validation import validation_report

HOSTILE = "</script><img src=x onerror=alert(1)>"


def without_plotly(page):
    """The page after the one script that holds the charting library."""
    return page[page.index("</head>") :]


@pytest.fixture(scope="module")
def cohort(pbc):
    patients = pbc.patients[["id", "time", "status", "age"]].assign(
        **{HOSTILE: np.where(pbc.ids % 2, "<b>odd", "even")}
    )
    tables = [patients, pbc.visits[["id", "time", "bili"]]]
    named = [table.assign(id="secret-" + table["id"].astype(str)) for table in tables]
    causes = {1: f"death{HOSTILE}", 2: "transplant"}
    return dp.Cohort.from_tables(*named, description=dp.Description(HOSTILE, causes))


@pytest.fixture(scope="module")
def validated(cohort):
    models = with_baseline({f"Mine{HOSTILE}": dp.Spec("landmark")})
    result = dp.validate(models, cohort, [2, 40], 3, folds=2, seed=4321, cause=1)
    return result, without_plotly(validation_report(result, cohort, models))


def test_the_report_has_the_results_the_models_and_the_reasons(validated, cohort):
    result, page = validated
    for cell in result.metrics.query("metric == 'auc'").to_dict("records"):
        assert with_interval(cell) in page
    age = dp.fit("cox", cohort).summary().query("term == 'age'").iloc[0]
    assert with_interval(age, ".4g") in page
    assert all(text in page for text in ("4321", dp.__version__, "Nobody is still followed"))
    assert "u is the time of the prediction" in page


def test_the_report_leads_with_the_chosen_verdict_and_has_every_other(validated, cohort):
    result = validated[0]
    page = validation_report(result, cohort, {}, "Baseline Cox")
    assert f'"lead">{escape(dp.verdict(result, "Baseline Cox").headline)}' in page
    assert escape(dp.verdict(result).headline) in page


def test_the_report_has_no_patient_rows(validated):
    result, page = validated
    assert "secret-" not in page
    drawn = (result.roc["threshold"], result.calibration_curve["predicted"])
    assert not np.isin(np.concatenate(drawn), result.predictions["risk"]).any()


def test_users_text_stays_text_and_nothing_is_fetched(validated):
    page = validated[1]
    assert "&lt;/script&gt;&lt;img" in page
    assert not re.search(r"<img|<b>odd|\\u003cimg|\\u003cb\\u003eodd|https?://", page)


def test_an_external_report_describes_both_cohorts_and_only_the_model_that_was_scored(cohort):
    training, test = (cohort.where(np.arange(len(cohort)) % 3 == part) for part in (0, 1))
    result = dp.validate({"Cox": dp.fit("cox", training)}, training, [1], 3, test=test)
    page = validation_report(result, training, {"Cox": dp.fit("cox", training, covariates=[])})
    assert "(external test)" in page
    assert "changed or removed since" in page


def test_a_report_with_nothing_estimable_says_so(cohort):
    models = {"Cox": dp.Spec("cox")}
    result = dp.validate(models, cohort, [40], 3, folds=2)
    assert "could not be estimated" in validation_report(result, cohort, models)
