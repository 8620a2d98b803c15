from typing import get_args

import numpy as np
import pytest

import dynpred_core as dp
from dynpred_core.simulation.traits import Trait


@pytest.mark.parametrize("trait", get_args(Trait))
def test_the_true_risk_is_what_happens_in_each_fifth(trait):
    drawn = dp.simulate_cohort("traits", 20_000, seed=1, trait=trait)
    risk = drawn.true_risk(landmark=0.5, window=1.5)  # nobody is censored before year 2
    rows = drawn.cohort.rows_of(risk.index)
    died = (drawn.cohort.status[rows] == 1) & (drawn.cohort.time[rows] <= 2)
    for fifth in np.array_split(np.argsort(risk.to_numpy()), 5):
        expected = risk.iloc[fifth].mean()
        assert abs(died[fifth].mean() - expected) < 3.5 * np.sqrt(expected / len(fifth))
    assert drawn.cohort.description.simulated


def test_surgery_harms_in_the_first_year_and_helps_after_it():
    drawn = dp.simulate_cohort("traits", 500, trait="crossing")
    surgery = drawn.cohort.patients.set_index("id")["surgery"]
    early, late = (drawn.true_risk(s, 1).groupby(surgery, observed=True).mean() for s in (0, 2))
    assert early["yes"] > 3 * early["no"]
    assert late["yes"] < late["no"] / 3
