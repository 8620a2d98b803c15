import pandas as pd

import dynpred_core as dp
from dynpred_core.cohort.states import event_names, transition_table


def test_the_moves_are_those_under_observation():
    patients = pd.DataFrame(
        {"id": [*"abcd"], "time": 5, "status": [1, 1, 0, 0], "entry": [0, 2, 0, 0]}
    )
    events = pd.DataFrame(
        [
            *[("a", 1, "fall"), ("a", 1, "stroke"), ("a", 5, "fall")],  # a tie; part of the death
            *[("b", 1, "stroke"), ("b", 2, "fall"), ("b", 3, "fall")],  # two are history
            ("c", 5, "stroke"),  # on the last day of follow-up
        ],
        columns=["id", "time", "type"],
    )
    described = dp.Description(causes={1: "death"})
    cohort = dp.Cohort.from_tables(patients, None, events, description=described)
    assert transition_table(cohort, event_names(cohort)).to_numpy().tolist() == [
        ["no event", "fall", 1],
        ["no event", "stroke", 1],
        ["fall", "fall", 1],
        ["fall", "stroke", 1],
        ["fall", "death", 1],
        ["stroke", "death", 1],
    ]
