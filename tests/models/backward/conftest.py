import numpy as np
import pytest

import dynpred_core as dp


@pytest.fixture(scope="session")
def simulated():
    return dp.simulate_cohort("backward", n=300, seed=4)


@pytest.fixture(scope="session")
def fitted(simulated):
    return dp.fit("backward", simulated.cohort)


@pytest.fixture(scope="session")
def dosed(simulated):
    """The same cohort, with a dose that raises the marker by 0.5 a unit, and a binary sign."""
    cohort, random = simulated.cohort, np.random.default_rng(0)
    dose = random.integers(0, 4, len(cohort.visits)) * 1.0
    severe = (cohort.visits["grade"] == "severe").map({False: "no", True: "yes"})
    visits = cohort.visits.assign(dose=dose, marker=cohort.visits["marker"] + dose / 2, sign=severe)
    return dp.Cohort.from_tables(cohort.patients, visits, description=cohort.description)
