"""A small simulated cohort that every kind of model can be fitted to."""

import numpy as np
import pandas as pd

import dynpred_core as dp


def tables(n=160, seed=0):
    """Two causes, two numeric markers and an ordinal one, recurrent events, and gaps."""
    random = np.random.default_rng(seed)
    age, arm, frailty = random.normal(60, 10, n), random.integers(0, 3, n), random.normal(0, 0.7, n)
    event_time = random.weibull(1.3, n) * 7 * np.exp(-frailty - 0.03 * (age - 60) + 0.2 * arm)
    time = np.minimum(event_time, random.uniform(3, 8, n))
    patients = pd.DataFrame(
        {
            "id": np.arange(1, n + 1),
            "time": time,
            "status": (time == event_time) * random.choice([1, 2], n, p=[0.7, 0.3]),
            "age": age,
            "arm": np.array(["a", "b", "c"])[arm],
        }
    )
    owner = np.repeat(np.arange(n), 8)
    when = np.tile(np.arange(8), n) * random.uniform(0.9, 1.1, 8 * n)
    path = frailty[owner] * (1 + 0.2 * when) + random.normal(0, 0.15, n)[owner] * when
    noise = random.normal(0, 0.4, (3, 8 * n))
    visits = pd.DataFrame(
        {
            "id": owner + 1,
            "time": when,
            "enzyme": np.exp(path + noise[0]),
            "pressure": 130 + 8 * (random.normal(size=n)[owner] + frailty[owner] + noise[1]),
            "grade": pd.cut(
                path + 2 * noise[2], [-99, -0.4, 0.7, 99], labels=["low", "mid", "high"]
            ),
        }
    )
    visits.loc[random.random(8 * n) < 0.15, "pressure"] = np.nan
    gaps = random.exponential(2.5 * np.exp(-frailty)[:, None], (n, 8))
    events = pd.DataFrame({"id": owner + 1, "time": gaps.cumsum(1).ravel()})
    return patients, visits[when < time[owner]], events[events["time"] < time[owner]]


def cohort(n=160, seed=0):
    return dp.Cohort.from_tables(*tables(n, seed))


def whole_record_tables(n=160, seed=0):
    """Late entry for most, event types, a skewed covariate with gaps, and records before entry."""
    patients, visits, events = tables(2 * n, seed)
    random = np.random.default_rng(seed)
    patients["entry"] = random.uniform(0, 2, 2 * n) * (random.random(2 * n) < 0.7)
    patients["nodes"] = random.negative_binomial(1, 0.2, 2 * n) * random.choice(
        [1, 1, 1, np.nan], 2 * n
    )
    patients = patients[patients["entry"] < patients["time"]].iloc[:n]
    visits = visits.assign(
        time=visits["time"] - 0.5 * ((visits["time"] == 0) & (visits["id"] % 2 == 0))
    )
    events = pd.concat([events, patients[["id"]].iloc[::5].assign(time=-1.0)])
    events["type"] = random.choice(["fall", "infection"], len(events))
    return patients, *(table[table["id"].isin(patients["id"])] for table in (visits, events))


def fluctuating(n, seed, follows="level", every=1):
    """Hourly readings for ten days, of a marker that strays from each patient's mean for hours.

    The hazard `follows` its present "level", or only that "mean".
    """
    random, hours = np.random.default_rng(seed), 240
    mean, strayed = random.normal(0, 0.7, (n, 1)), random.normal(0, 0.7, (n, hours))
    kept = np.exp(-1 / 12)
    for hour in range(1, hours):
        strayed[:, hour] = kept * strayed[:, hour - 1] + np.sqrt(1 - kept**2) * strayed[:, hour]
    hazard = 0.002 * np.exp(mean + strayed * (follows == "level"))
    death = (hazard.cumsum(1) < random.exponential(size=(n, 1))).sum(1) + random.random(n)
    time = np.minimum(death, np.minimum(random.uniform(50, 400, n), hours))
    owner, hour = np.nonzero((np.arange(hours) < time[:, None]) & (np.arange(hours) % every == 0))
    value = (mean + strayed)[owner, hour] + random.normal(0, 0.3, len(owner))
    patients = pd.DataFrame({"id": range(n), "time": time, "status": 1 * (time == death)})
    visits = pd.DataFrame({"id": owner, "time": hour * 1.0, "pulse": 80 + 12 * value})
    return dp.Cohort.from_tables(patients, visits, time_unit="hours")
