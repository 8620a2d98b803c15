import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.models.registry import KINDS
from tests.models import cohorts


@pytest.fixture(scope="module")
def tables():
    return cohorts.whole_record_tables(50)


@pytest.fixture(scope="module")
def cohort(tables):
    return dp.Cohort.from_tables(*tables)


@pytest.fixture(scope="module")
def model():
    cohort = dp.Cohort.from_tables(*cohorts.whole_record_tables(200))
    return dp.fit("landmark", cohort, window=2).bootstrap(cohort, 20)


def test_a_shape_is_the_mean_risk_when_everyone_is_given_the_value(model, cohort, tables):
    patients, visits, events = tables
    shapes = model.shapes(cohort, 2, 1, cause=2)

    def mean_risk(*changed):
        return model.predict(dp.Cohort.from_tables(*changed), 2, window=1)["risk_2"].mean()

    def point(column, place):
        return shapes[shapes["column"] == column].iloc[place]

    age, arm, nodes, fall = point("age", 3), point("arm", 1), point("nodes", -1), point("fall", 0)
    assert nodes["level"] == "missing"
    expected = [
        (age, mean_risk(patients.assign(age=age["value"]), visits, events)),
        (arm, mean_risk(patients.assign(arm=arm["level"]), visits, events)),
        (nodes, mean_risk(patients.assign(nodes=np.nan), visits, events)),
        (fall, mean_risk(patients, visits, events[events["type"] != "fall"])),
    ]
    for found, risk in expected:
        assert found["risk"] == pytest.approx(risk)
    enzyme = point("enzyme", -1)
    measured = visits.dropna(subset="enzyme").query("time <= 2")["id"]
    held = visits.assign(enzyme=visits["enzyme"] * 0 + enzyme["value"])
    risks = model.predict(dp.Cohort.from_tables(patients, held, events), 2, window=1)
    assert enzyme["risk"] == pytest.approx(risks["risk_2"][risks["id"].isin(measured)].mean())
    assert ((shapes["lower"] <= shapes["risk"]) & (shapes["risk"] <= shapes["upper"])).all()


def test_ids_and_row_order_change_neither_table(model, cohort, tables):
    other = dp.Cohort.from_tables(*(each[::-1].assign(id=lambda t: -t["id"]) for each in tables))
    pd.testing.assert_frame_equal(model.shapes(other), model.shapes(cohort))
    pd.testing.assert_frame_equal(model.importance(other), model.importance(cohort))


def test_the_additive_model_shows_a_u_and_ranks_it_first():
    cohort = dp.simulate_cohort("traits", 1500, trait="u_shape").cohort
    model = dp.fit("additive", cohort)
    risk = model.shapes(cohort, columns=["potassium"])["risk"].to_numpy()
    assert min(risk[0], risk[-1]) > 2.5 * risk[len(risk) // 2]
    assert model.importance(cohort)["column"].tolist() == ["potassium", "age", "sex"]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("ensemble", "tvjhcm")])
def test_every_kind_has_both_with_no_arguments(kind):
    cohort = cohorts.cohort(80)
    model = dp.fit(kind, cohort, markers=["enzyme"])
    shapes, importance = model.shapes(cohort), model.importance(cohort)
    assert {"age", "arm"} <= set(shapes["column"]) == set(importance["column"])
    assert shapes["risk"].between(0, 1).all()
    assert importance["importance"].is_monotonic_decreasing


def test_the_default_landmark_leaves_room_for_the_window(pbc):
    model = dp.fit("joint", pbc, markers=["bili"], covariates=[], trajectory="linear")
    assert model.importance(pbc, window=13.5)["landmark"][0] < 0.8


def test_what_cannot_be_answered_is_named(model, cohort):
    with pytest.raises(dp.DataError, match="does not use 'height'"):
        model.shapes(cohort, columns=["height"])
    with pytest.raises(dp.DataError, match="no risk for stroke"):
        model.importance(cohort, cause="stroke")
    with pytest.raises(dp.RangeError):
        model.shapes(cohort, 2, 50)
