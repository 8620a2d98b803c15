"""Simulated cohorts whose moves between states have known hazards."""

import numpy as np
import pandas as pd

import dynpred_core as dp

STATES = ["no event", "fall", "infection", "death", "transplant"]
# From each living state to each type of event, then each cause. Both types repeat.
RATES = np.array([[0.3, 0.15, 0.05, 0.04], [0.2, 0.4, 0.3, 0.02], [0.5, 0.1, 0.1, 0.15]])


def generator(rates):
    """Of the chain of states. An event of the latest type changes no state."""
    moves = np.zeros((rates.shape[1] + 1,) * 2)
    moves[: len(rates), 1:] = rates
    return moves - np.diag(moves.sum(1))


def markov_tables(n, rates=RATES, seed=0):
    random, types = np.random.default_rng(seed), len(rates) - 1
    end, status = random.uniform(2, 8, n), np.zeros(n, dtype=int)
    going, now, state, events = np.arange(n), np.zeros(n), np.zeros(n, dtype=int), []
    while len(going):
        waits = random.exponential(size=(len(going), rates.shape[1])) / (rates[state] + 1e-12)
        now, to = now + waits.min(1), waits.argmin(1)
        ends, moves = (now < end[going]) & (to >= types), (now < end[going]) & (to < types)
        end[going[ends]], status[going[ends]] = now[ends], to[ends] - types + 1
        going, now, state = going[moves], now[moves], to[moves] + 1
        events.append(pd.DataFrame({"id": going, "time": now, "type": np.take(STATES, state)}))
    return pd.DataFrame({"id": np.arange(n), "time": end, "status": status}), pd.concat(events)


def cohort_of(patients, events, visits=None):
    causes = dict(enumerate(STATES[3 : 3 + patients["status"].max()], 1))
    return dp.Cohort.from_tables(
        patients, visits, events, description=dp.Description(causes=causes)
    )


def probes(*histories):
    """A patient for each list of (time, type)."""
    rows = [(id, *event) for id, events in enumerate(histories) for event in events]
    patients = pd.DataFrame({"id": range(len(histories)), "time": 9.0, "status": 0})
    return dp.Cohort.from_tables(patients, None, pd.DataFrame(rows, columns=["id", "time", "type"]))
