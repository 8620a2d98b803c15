import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.review.contacts import previous_visit
from dynpred_core.review.explanation import explain
from dynpred_core.review.worklist import worklist


@pytest.mark.parametrize(
    ("cause", "columns"),
    [(None, ["risk", "risk_lower", "risk_upper"]), (2, ["risk_2", "lower_2", "upper_2"])],
)
def test_everyone_event_free_is_listed_at_their_last_contact(pbc, liver_model, cause, columns):
    table = worklist(liver_model, pbc, 3, cause, intervals=None).set_index("id")
    ends = pbc.patients.query("status == 0").set_index("id")["time"]
    pd.testing.assert_series_equal(table["landmark"].sort_index(), ends, check_names=False)
    scored, late = table[table["reason"] == ""], table[table["reason"] != ""]
    expected = liver_model.predict(pbc, scored["landmark"], window=3)
    np.testing.assert_allclose(scored[["risk", "risk_lower", "risk_upper"]], expected[columns])
    assert scored["risk"].is_monotonic_decreasing
    assert late["risk"].isna().all()
    assert late["landmark"].min() > scored["landmark"].max()
    assert late["reason"].str.contains("cannot look 3 years further ahead").all()


def test_the_change_is_the_one_that_is_explained(mixed, mixed_model):
    table = worklist(mixed_model, mixed, 1)
    for row in table.dropna(subset="change").iloc[::25].itertuples():
        moved = explain(mixed_model, mixed, row.id, row.landmark, 1).moved
        assert (row.previous_visit, row.change) == pytest.approx(
            (moved.since, moved.end - moved.start)
        )
        news = moved.parts.query("factor != 'time'")["change"]
        assert row.news == pytest.approx(news.sum() if len(news) else np.nan, nan_ok=True)
    for trend, news in table.groupby("trend")["news"]:
        holds = {"rising": news >= 0.03, "falling": news <= -0.03, "steady": news.abs() < 0.03}
        assert holds.get(trend, news.isna()).all()


def test_time_alone_makes_no_trend(pbc, liver_model):
    unmeasured = dp.Cohort.from_tables(pbc.patients, pbc.visits[pbc.visits["time"] == 0])
    table = worklist(liver_model, unmeasured, 3, intervals=0)
    assert (table["change"].abs() > 0.03).any()
    assert set(table["trend"]) == {""}
    assert set(worklist(dp.fit("cox", pbc), pbc, 3)["trend"]) == {""}


def test_the_previous_visit_is_the_one_before_the_latest_news():
    cohort = dp.Cohort.from_tables(
        pd.DataFrame({"id": [1, 2, 3], "time": 9, "status": 0}),
        pd.DataFrame({"id": 1, "time": [0, 2, 4], "marker": 1}),
        pd.DataFrame({"id": [1, 1, 2, 2], "time": [3, 5, 1, 6]}),
    )
    rows, today = np.array([0, 0, 0, 0, 0, 1, 1, 2]), np.array([0, 1, 4, 4.5, 5, 2, 7, 3])
    np.testing.assert_equal(previous_visit(cohort, rows, today), [np.nan, 0, 2, 2, 4, 0, 1, 0])


def test_only_the_head_of_the_list_pays_for_intervals(pbc, liver_model):
    table = worklist(liver_model, pbc, 3, intervals=5)
    assert table["risk_lower"].notna().tolist() == [True] * 5 + [False] * (len(table) - 5)


def test_steps_change_nothing(pbc, liver_model, monkeypatch):
    whole = worklist(liver_model, pbc, 3)
    monkeypatch.setattr("dynpred_core.review.worklist.RISKS_A_STEP", 50)
    monkeypatch.setattr("dynpred_core.review.worklist.INTERVALS_A_STEP", 20)
    pd.testing.assert_frame_equal(worklist(liver_model, pbc, 3), whole)


def test_an_unseen_category_costs_only_that_patient(pbc, liver_model):
    usual = worklist(liver_model, pbc, 3, intervals=0).set_index("id")
    odd = usual.index[3]
    sex = pbc.patients["sex"].astype(str).mask(pbc.ids == odd, "other")
    cohort = dp.Cohort.from_tables(pbc.patients.assign(sex=sex), pbc.visits)
    table = worklist(liver_model, cohort, 3, intervals=0).set_index("id")
    assert "'other', which the model never saw" in table.loc[odd, "reason"]
    pd.testing.assert_frame_equal(table.drop(odd), usual.drop(odd))


def test_a_history_that_the_model_fails_on_costs_only_that_patient(pbc, liver_model, monkeypatch):
    usual = worklist(liver_model, pbc, 3, intervals=0).set_index("id")
    odd, predict = usual.index[3], dp.Model.predict

    def failing(model, cohort, landmark, **rest):
        if odd in set(landmark["id"]):
            raise dp.FitError("unreliable")
        return predict(model, cohort, landmark, **rest)

    monkeypatch.setattr(dp.Model, "predict", failing)
    table = worklist(liver_model, pbc, 3, intervals=0).set_index("id")
    assert "could not be computed" in table.loc[odd, "reason"]
    pd.testing.assert_frame_equal(table.drop(odd), usual.drop(odd))


def test_a_cohort_with_nobody_left_gives_an_empty_list(pbc, liver_model):
    table = worklist(liver_model, pbc.where(pbc.status > 0), 3)
    assert table.empty
    assert "risk" in table
