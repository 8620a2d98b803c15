import numpy as np
import pandas as pd

import dynpred_core as dp
from tests import reference


def test_the_breast_cancer_cohorts_share_their_default_predictors_and_levels():
    rotterdam, gbsg = dp.example("rotterdam"), dp.example("gbsg")
    shared = [name for name in rotterdam.covariates if name not in rotterdam.description.avoid]
    assert rotterdam.patients[shared].dtypes.equals(gbsg.patients[list(gbsg.covariates)].dtypes)
    assert not gbsg.patients.isna().any(axis=None)
    assert (len(rotterdam), rotterdam.status.sum(), len(rotterdam.events)) == (2982, 1272, 1518)
    assert (len(gbsg), gbsg.status.sum()) == (686, 299)
    assert rotterdam.description.outcome() != gbsg.description.outcome()


def test_recurrences_keep_their_days():
    source = pd.read_csv(reference.shared("examples/rotterdam.csv")).query("recur == 1")
    days = dp.example("rotterdam").events["time"] * 365.25
    np.testing.assert_allclose(days, source["rtime"], atol=1e-3)
