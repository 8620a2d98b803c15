"""The posterior of a likelihood model's parameters, with the random effects integrated out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Floats
from dynpred_core.errors import DataError
from dynpred_core.models.inference.maximum import Maximum
from dynpred_core.models.inference.terms import Term
from dynpred_core.models.predict.predictor import Predictor
from dynpred_core.numerics.chains import effective_size, r_hat
from dynpred_core.numerics.hamiltonian import Sampler
from dynpred_core.numerics.optimise import LogPosterior
from dynpred_core.progress import Progress

CHAINS = 4
LEAST_DRAWS = 100
WARM_UP_SHARE, LEAST_WARM_UP = 0.15, 24  # of each chain's steps; an easy posterior needs fewer
LARGEST_R_HAT, LEAST_EFFECTIVE_SIZE = 1.05, 100
REPLICATES = 400  # enough for a band, and few enough for the slider

ModelT = TypeVar("ModelT", bound=Predictor)


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Generic[ModelT]):
    fitted: ModelT  # at the mode
    terms: Callable[[Floats], list[Term]]
    draws: Floats  # (chains, steps, P) of the working parameters
    acceptance: float
    dic: float
    effective_parameters: float  # the DIC's p_D

    def __repr__(self) -> str:
        return f"<Posterior of {self.fitted.about.title}. {self.verdict}>"

    def summary(self, details: bool = False) -> pd.DataFrame:
        """Posterior medians, standard deviations and 95% credible intervals, with their checks."""
        table = self._table.copy()
        return table if details else table.iloc[:, :8]

    @property
    def converged(self) -> bool:
        return self._unmixed.empty

    @property
    def verdict(self) -> str:
        """Whether the draws can be trusted, in words."""
        table, unmixed = self._table, self._unmixed
        checks = (
            f"largest R-hat {table['r_hat'].max():.2f}, "
            f"smallest effective sample size {table['ess'].min():,.0f}"
        )
        if unmixed.empty:
            return f"The chains mixed well ({checks})."
        worst = unmixed.sort_values("ess").iloc[0]
        return (
            f"The chains have not mixed ({checks}), least of all for '{worst['term']}' "
            f"({worst['part']}). Do not rely on these draws: ask for more, keep the priors, or "
            "use the bootstrap."
        )

    @property
    def model(self) -> ModelT:
        """The model with the draws as its replicates, so that its bands are credible intervals."""
        draws = self.draws.reshape(-1, self.draws.shape[-1])
        kept = np.linspace(0, len(draws) - 1, min(len(draws), REPLICATES)).astype(int)
        notes = (*self.fitted.notes, f"Bands come from posterior draws. {self.verdict}")
        return replace(self.fitted, replicates=draws[kept], failed_replicates=0, notes=notes)

    @cached_property
    def _table(self) -> pd.DataFrame:
        chains, steps, size = self.draws.shape
        with np.errstate(all="ignore"):  # draws that wander off without a prior are reported
            terms = self.terms(self.draws.reshape(-1, size))
            values = np.column_stack([term.value for term in terms])
            lower, median, upper = np.quantile(values, [0.025, 0.5, 0.975], axis=0)
            by_chain, fixed = values.reshape(chains, steps, -1), np.ptp(values, axis=0) == 0
            # A term that the model fixes has nothing to mix, unless nothing at all has moved.
            skipped = fixed & (self.acceptance > 0)
            columns = {
                "part": [term.part for term in terms],
                "term": [term.term for term in terms],
                "estimate": median,
                "se": values.std(0, ddof=1),
                "lower": lower,
                "upper": upper,
                "r_hat": np.where(skipped, 1.0, r_hat(by_chain)),
                "ess": np.where(skipped, len(values), effective_size(by_chain)),
                "label": [term.label or term.term for term in terms],
                "scale": [term.scale for term in terms],
                "spread": [term.spread for term in terms],
            }
        return pd.DataFrame(columns)

    @property
    def _unmixed(self) -> pd.DataFrame:
        table = self._table
        return table[~((table["r_hat"] <= LARGEST_R_HAT) & (table["ess"] >= LEAST_EFFECTIVE_SIZE))]


def sample_posterior(
    model: ModelT,
    terms: Callable[[Floats], list[Term]],
    mode: Maximum,
    weights: Floats,
    draws: int,
    seed: int,
    progress: Progress,
) -> Posterior[ModelT]:
    """`draws` in all, after a warm-up. Each costs one to four passes over the data."""
    if draws < LEAST_DRAWS or seed < 0:
        raise DataError(
            f"A posterior needs at least {LEAST_DRAWS} draws, and a seed of zero or more."
        )
    limits.REPLICATES.check(draws)
    steps = -(-draws // CHAINS)
    warm_up = max(round(WARM_UP_SHARE * steps), LEAST_WARM_UP)

    done = count()

    def report() -> None:
        progress(min(next(done) / (warm_up + steps), 1.0), "Sampling the posterior")

    objective = LogPosterior(mode.likelihood, weights, mode.prior, lambda passes: None)
    random = np.random.default_rng(seed)
    sampler = Sampler(objective.at, mode.parameters, mode.covariance, CHAINS, random)
    sampler.warm_up(warm_up, report)
    kept = np.empty((CHAINS, steps, len(model.parameters)))
    deviance = np.empty(steps)
    for step in range(steps):
        report()
        sampler.advance()
        kept[:, step] = [point.parameters for point in sampler.points]
        deviance[step] = -2 * np.mean([point.log_likelihood for point in sampler.points])
    progress(1.0, "Sampled")
    # Measured from the mode: the mean of a curved posterior can lie where it has no mass.
    effective = float(deviance.mean() + 2 * mode.log_likelihood)
    acceptance = float(np.diff(kept, axis=1).any(-1).mean())
    return Posterior(model, terms, kept, acceptance, float(deviance.mean()) + effective, effective)
