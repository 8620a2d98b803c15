"""The backward joint model: f(T | x) P(cause | T, x) f(markers | T, cause, x)."""

from dynpred_core.models.kinds.backward.model import Backward
from dynpred_core.models.kinds.backward.options import BackwardOptions

__all__ = ["Backward", "BackwardOptions"]
