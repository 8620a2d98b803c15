import numpy as np
import pandas as pd

import dynpred_core as dp
from dynpred_core.cohort.summary import baseline_table, outcome_sentence


def test_the_sentence_counts_each_outcome(pbc):
    assert outcome_sentence(pbc) == (
        "312 patients: death in 140, transplant in 29; 143 event-free at last contact."
    )


def test_the_baseline_table_of_five_patients():
    patients = pd.DataFrame(
        {
            "id": range(5),
            "time": [1.0, 2, 3, 4, 5],
            "status": [1, 0, 1, 0, 0],
            "age": [40, 50, 60, np.nan, 70],
            "sex": ["f", "m", "m", None, "m"],
        }
    )
    visits = pd.DataFrame({"id": [0, 0, 1], "time": [0, 0.5, 0], "crp": [np.nan, 8, 2]})
    table = baseline_table(dp.Cohort.from_tables(patients, visits)).set_index("Characteristic")
    assert list(table.columns) == ["All", "Event-free", "The event", "Missing"]
    assert list(table.loc["Patients"]) == ["5", "3", "2", ""]
    assert list(table.loc["age"]) == ["55 (47.5 to 62.5)", "60 (55 to 65)", "50 (45 to 55)", "1"]
    assert list(table.loc["sex: m"]) == ["3 (75%)", "2 (100%)", "1 (50%)", "1"]
    assert list(table.loc["crp, first value"])[2:] == ["8 (8 to 8)", "3"]
