"""Simulated sites with known hazards: two causes, a marker, and admissions."""

import numpy as np
import pandas as pd

import dynpred_core as dp

DESCRIBED = dp.Description(causes={1: "death", 2: "transplant"}, recurrent_event="admission")


def tables(n, seed, death=1.0, transplant=1.0, slope=1.0):
    random = np.random.default_rng(seed)
    age, sick = random.normal(60, 10, n), random.normal(size=n)
    rates = [0.1 * death * np.exp(slope * (0.05 * (age - 60) + 0.6 * sick)), 0.04 * transplant]
    waits = np.array(
        [*(random.exponential(1 / rate, n) for rate in rates), random.uniform(2, 8, n)]
    )
    time, status = waits.min(0), (waits.argmin(0) + 1) % 3
    patients = pd.DataFrame({"id": np.arange(n), "time": time, "status": status, "age": age})
    patients["sex"] = random.choice(["female", "male"], n)
    owner, when = np.repeat(np.arange(n), 4), np.tile([0.0, 2, 4, 6], n)
    level = 1.2 * np.exp(0.5 * sick[owner] + random.normal(0, 0.1, 4 * n))
    visits = pd.DataFrame({"id": owner, "time": when, "creatinine": level})[when < time[owner]]
    admitted = random.exponential(2 * np.exp(-0.5 * sick)[:, None], (n, 4)).cumsum(1).ravel()
    return patients, visits, pd.DataFrame({"id": owner, "time": admitted})[admitted < time[owner]]


def site(n, seed, **hazards):
    return dp.Cohort.from_tables(*tables(n, seed, **hazards), description=DESCRIBED)
