import numpy as np
import pytest

import dynpred_core as dp


def test_true_risks_are_calibrated_and_discriminate():
    simulated = dp.simulate_cohort("backward", n=1500, seed=5, censoring=1000)
    risk = simulated.true_risk(2, 3)
    patients = simulated.cohort.patients.set_index("id").loc[risk.index]
    happened = (patients["status"] > 0) & (patients["time"] <= 5)
    for _, group in risk.groupby(np.digitize(risk, [0.1, 0.3, 0.6])):
        error = np.sqrt((group * (1 - group)).sum())
        assert abs(happened[group.index].sum() - group.sum()) < 3 * error
    assert risk[happened].mean() > 2 * risk[~happened].mean()


def test_it_has_two_causes_and_an_ordinal_marker():
    cohort = dp.simulate_cohort("backward", n=100).cohort
    assert cohort.description.simulated
    assert set(cohort.status) == {0, 1, 2}
    assert cohort.visits["grade"].cat.ordered
    with pytest.raises(dp.DataError, match="noise"):
        dp.simulate_cohort("backward", noise=0)
