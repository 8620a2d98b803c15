"""What `update` chooses at simulated sites, and whether its bands hold the true risk."""

import sys
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

import dynpred_core as dp

WINDOW = 2.0
SITES = {"no shift": (1, 1), "hazard doubled": (2, 1), "effects halved": (1, 0.5)}


def site(
    count: int, random: np.random.Generator, level: float = 1, slope: float = 1
) -> tuple[dp.Cohort, np.ndarray]:
    """The cohort, and each patient's true risk within the window."""
    x = random.normal(size=(count, 3))
    rate = 0.1 * level * np.exp(slope * x @ [0.6, 0.4, 0.2])
    event, censoring = random.exponential(1 / rate), random.uniform(2, 8, count)
    outcome = {"time": np.minimum(event, censoring), "status": (event < censoring) * 1}
    patients = pd.DataFrame({"id": np.arange(count)} | outcome | dict(zip("abc", x.T, strict=True)))
    return dp.Cohort.from_tables(patients), -np.expm1(-WINDOW * rate)


def main(sets: int = 100) -> None:
    random = np.random.default_rng(0)
    choices, covered, ratios = defaultdict(Counter), defaultdict(list), defaultdict(list)
    for _ in range(sets):
        home = site(1000, random)[0]
        model = dp.fit("cox", home).bootstrap(home, 100)
        for name, shift in SITES.items():
            updated = dp.update(model, site(400, random, *shift)[0], window=WINDOW)
            new, truth = site(100, random, *shift)
            found = updated.predict(new, 0, window=WINDOW)
            choices[name][updated.change] += 1
            covered[name].append(
                np.mean(found["risk_lower"].le(truth) & found["risk_upper"].ge(truth))
            )
            ratios[name].append(truth.mean() / found["risk"].mean())
    for name in SITES:
        low, middle, high = np.quantile(ratios[name], [0.05, 0.5, 0.95])
        print(
            f"{name}: {dict(choices[name])}; true / predicted {middle:.2f} ({low:.2f} to "
            f"{high:.2f}); bands held {np.mean(covered[name]):.0%}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
