import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from tests.transport.sites import DESCRIBED, tables

COX = {"Cox": dp.Spec("cox")}


@pytest.fixture(scope="module")
def network():
    """Three hospitals, of which the last has three times the deaths."""
    parts = [tables(400, seed, death=death)[0] for seed, death in enumerate((1, 1, 3))]
    patients = pd.concat(parts, keys=["North", "South", "West"], names=["hospital", None])
    patients = patients.reset_index("hospital")[[*parts[0], "hospital"]].assign(id=np.arange(1200))
    patients["year"] = 2001 + patients["id"] % 6
    return dp.Cohort.from_tables(patients, description=DESCRIBED)


def held_out(result, fold):
    return result.predictions.query("fold == @fold").set_index("id")["risk"]


def test_each_site_is_scored_by_a_model_of_the_others_that_does_not_read_the_site(network):
    result = dp.validate(COX, network, [0], 2, sites="hospital", horizons=())
    west = (network.patients["hospital"] == "West").to_numpy()
    others = dp.fit("cox", network.where(~west), covariates=["age", "sex", "year"])
    expected = others.predict(network.where(west), 0, window=2)["risk"]
    assert held_out(result, 3).to_numpy() == pytest.approx(expected, abs=1e-3)
    ratios = result.by_subgroup.query("covariate == 'hospital' and metric == 'oe_ratio'")
    assert ratios["level"].tolist() == ["North", "South", "West"]
    assert ratios["upper"].iloc[0] < 1 < ratios["lower"].iloc[2]


def test_each_period_is_scored_by_a_model_of_earlier_patients(network):
    result = dp.validate(COX, network, [0], 2, folds=3, periods="year", horizons=())
    levels = result.by_subgroup.query("covariate == 'year'")["level"].unique()
    assert levels.tolist() == ["2003 to 2004", "2005 to 2006"]
    year = network.patients["year"].to_numpy()
    earlier = dp.fit("cox", network.where(year <= 2002))
    expected = earlier.predict(network.where((year == 2003) | (year == 2004)), 0, window=2)
    assert held_out(result, 1).to_numpy() == pytest.approx(expected["risk"])
    assert not result.predictions["id"].isin(network.ids[year <= 2002]).any()


def test_unusable_columns_are_refused(network):
    named = {"Cox": dp.Spec("cox", covariates=["age", "hospital"])}
    for models, by, reason in (
        (COX, {"sites": "age"}, "cannot define sites"),
        (COX, {"periods": "hospital"}, "needs an order"),
        (COX, {"sites": "hospital", "splits": 3}, "only one of"),
        (named, {"sites": "hospital"}, "as a predictor"),
    ):
        with pytest.raises(dp.DataError, match=reason):
            dp.validate(models, network, **by)
