"""The copula model: a marker's latest quantile and the time to the event, joined by a copula."""

from dynpred_core.models.kinds.copula.model import MarkerCopula
from dynpred_core.models.kinds.copula.options import CopulaOptions

__all__ = ["CopulaOptions", "MarkerCopula"]
