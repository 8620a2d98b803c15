import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose

import dynpred_core as dp
from dynpred_core.models import diagnostics


@pytest.fixture(scope="module")
def drifting():
    """Under `late`, the hazard starts lower and ends higher; `dose` acts in proportion."""
    random = np.random.default_rng(1)
    late, dose = random.integers(2, size=400), random.normal(500, 100, 400)
    level = random.lognormal(0, 0.8, 400)
    time = (random.exponential(size=400) / np.exp(dose / 200 - 2.5) / level**0.4) ** (
        1 / (1 + late)
    )
    patients = pd.DataFrame({"id": range(400), "time": time, "status": 1, "dose": dose})
    visits = pd.DataFrame({"id": range(400), "time": 0.0, "level": level})
    return dp.Cohort.from_tables(patients.assign(late=1 + late), visits)


def test_hazard_ratios_are_for_the_steps_that_their_labels_name(drifting):
    ours = diagnostics.hazard_ratios(dp.fit("cox", drifting, ridge=0))
    data = drifting.patients.drop(columns="id").eval("dose = dose / 100")
    data["level"] = np.log2(drifting.visits["level"])
    theirs = CoxPHFitter().fit(data, "time", "status").hazard_ratios_
    assert list(ours["label"]) == ["dose, per 100", "late: 2 vs 1", "level at entry, per doubling"]
    assert_allclose(ours["ratio"], theirs, rtol=1e-3)


def test_the_test_of_hazards_finds_the_term_that_drifts(drifting):
    table = diagnostics.proportional_hazards_test(dp.fit("cox", drifting), drifting)
    assert list(table.loc[table["p"] < 0.01, "term"]) == ["late", "All terms together"]


def test_only_likelihoods_of_the_same_data_are_compared():
    cohort = dp.simulate_cohort("recurrent", n=120, seed=1).cohort
    models = {kind: dp.fit(kind, cohort) for kind in ("cox", "jfm", "jhcm")}
    models["part"] = dp.fit("jfm", cohort.subset(cohort.ids[:80]))
    gaps = diagnostics.compare_fits(models).set_index("model")["aic_gap"].dropna()
    assert set(gaps.index) == {"jfm", "jhcm"}
    assert_allclose(gaps["jfm"] - gaps["jhcm"], models["jfm"].aic - models["jhcm"].aic)
    assert models["jfm"].training.is_of(cohort, models["jfm"].design)
    assert not models["part"].training.is_of(cohort, models["part"].design)

    families, problems = diagnostics.compare_families(models["jhcm"], cohort)
    frank = dp.fit("jhcm", cohort, family="frank")
    assert (len(families), problems) == (3, [])
    assert_allclose(families.set_index("model").loc["frank", "aic"], frank.aic)


def test_the_test_of_hazards_is_rs_score_test(pbc):
    """R's survival, `cox.zph` with Breslow's ties, on its `pbcseq` at entry."""
    first = pbc.visits.groupby("id").first().reset_index(drop=True)
    patients = pbc.censor([2]).patients[["id", "time", "status", "age", "sex"]]
    patients = patients.assign(
        edema=first["edema"].cat.codes / 2, bili=np.log(first["bili"]), albumin=first["albumin"]
    )
    cohort = dp.Cohort.from_tables(patients)
    table = diagnostics.proportional_hazards_test(dp.fit("cox", cohort, transform="none"), cohort)
    expected = [0.00805223, 0.813426, 6.70030646, 0.27795167, 3.384125, 7.99242013]
    assert_allclose(table["chi_square"], expected, atol=1e-4)


def test_few_events_are_counted_by_cause(pbc):
    notes = " ".join(dp.fit("cox", pbc, markers=["bili", "albumin", "ast"]).notes)
    assert "transplant has 29 events for 6 terms" in notes and "death has" not in notes
    assert "Few events" not in " ".join(dp.fit("cox", pbc, markers=["bili"]).notes)
