"""What a model keeps of its cohort in place of rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.cohort.fingerprint import Fingerprint
from dynpred_core.cohort.typical import Typical


def people(n, seed):
    random = np.random.default_rng(seed)
    columns = {
        "age": random.normal(60, 10, n).round(),
        "urea": random.lognormal(2, 0.5, n).round(1),
    }
    follow_up = {
        "id": range(n),
        "time": random.uniform(0, 10, n),
        "status": random.integers(0, 2, n),
    }
    return pd.DataFrame(follow_up | columns)


@given(st.integers(0, 10_000), st.sampled_from([20, 150, 2_000]), st.sampled_from([20, 150, 2_000]))
def test_strangers_are_not_recognised(seed, n, m):
    ours, theirs = (dp.Cohort.from_tables(people(k, [seed, at])) for at, k in enumerate((n, m)))
    for columns in ([], ["age"], ["age", "urea"]):
        for buckets in (None, 2**20):
            assert not Fingerprint.of(ours, columns, buckets).is_in(theirs)


@given(st.integers(0, 10_000))
def test_a_shared_half_is_recognised_in_rounded_weeks(seed):
    everyone = people(1_500, seed)
    later = everyone[500:].assign(time=lambda rows: (rows["time"] * 365.25 / 7).round())
    fingerprint = Fingerprint.of(dp.Cohort.from_tables(everyone[:1_000]), ["age", "urea"])
    assert fingerprint.is_in(dp.Cohort.from_tables(later, time_unit="weeks"))


def test_the_hash_that_saved_models_rely_on_is_unchanged():
    patients = {"id": range(12), "time": np.arange(1.0, 13), "status": 1, "x": np.arange(12) ** 2}
    sketch = Fingerprint.of(dp.Cohort.from_tables(pd.DataFrame(patients)), ["x"]).sketch
    assert sketch.tolist() == [1, 4, -1, 2]


def test_the_typical_patient_has_the_medians_of_those_at_risk_with_weights_as_repeats(pbc):
    entry, weight = (pbc.ids % 4 == 0) * pbc.time / 2, 1 + pbc.ids % 3
    cohort = dp.Cohort.from_tables(pbc.patients.assign(entry=entry), pbc.visits)
    typical = Typical.of(cohort, weight * 1.0, ["age", "sex", "bili", "stage"], events=False)
    for at, time in enumerate(typical.times):
        peers = pbc.patients.loc[pbc.patients.index.repeat(weight * cohort.follow_up.at_risk(time))]
        known = pbc.visits[pbc.visits["time"] <= time].groupby("id")
        first, latest = (each.loc[peers["id"]] for each in (known.first(), known.last()))
        assert peers["id"].nunique() >= 20
        assert typical.latest["age"][at] == pytest.approx(peers["age"].median())
        assert typical.latest["sex"][at] == peers["sex"].mode()[0]
        assert typical.first["bili"][at] == pytest.approx(first["bili"].median())
        assert typical.latest["bili"][at] == pytest.approx(latest["bili"].median())
        assert (
            typical.latest["stage"][at] == latest["stage"].sort_values().iloc[(len(peers) - 1) // 2]
        )
