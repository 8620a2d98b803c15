"""The copula model against its peer's recorded run.

The heart-valve cohort comes from ../shared.
"""

from benchmarks.timing import against_peer  # isort: skip

import dynpred_core as dp
from tests import reference


def papers_model(baseline: str) -> dp.Spec:
    """The copula model of the authors' heart-valve script."""
    forms = {"mean": "cubic", "spread": "constant", "covariates_in": ["mean", "association"]}
    return dp.Spec("copula", baseline=baseline, since_visit="ignored", prior=False, **forms)


def main() -> None:
    valve = reference.heart_valve()
    copula = papers_model("weibull")
    job, peer = "Copula, heart valve, one margin", "the paper's script"
    against_peer(job, lambda: copula.fit(valve).summary(), peer, 1.75, 25, repeats=10)


if __name__ == "__main__":
    main()
