import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp


@pytest.fixture(scope="session")
def liver_model(pbc):
    """Twelve markers and two causes."""
    return dp.fit("landmark", pbc, window=3).bootstrap(pbc, replicates=20)


@pytest.fixture(scope="session")
def mixed(hf_action):
    """Real admissions, given made-up types, text ids and a marker."""
    random = np.random.default_rng(1)
    patients, events = (
        table.assign(id="p" + table["id"].astype(str))
        for table in (hf_action.patients, hf_action.events)
    )
    events["type"] = random.choice(["planned", "urgent"], len(events))
    visits = patients[["id", "status"]].merge(pd.DataFrame({"time": [0, 0.5, 1, 2]}), how="cross")
    visits["weight"] = random.normal(80 + 5 * visits.pop("status"), 8)
    return dp.Cohort.from_tables(patients, visits, events)


@pytest.fixture(scope="session")
def mixed_model(mixed):
    return dp.fit("landmark", mixed, window=1)
