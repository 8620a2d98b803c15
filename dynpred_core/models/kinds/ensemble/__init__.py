"""The ensemble: a stacked mix of the kinds that suit a cohort."""

from dynpred_core.models.kinds.ensemble.model import Ensemble

__all__ = ["Ensemble"]
