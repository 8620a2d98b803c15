"""Landmark models that learn the shape of each effect from the whole history."""

from dynpred_core.models.kinds.learners.additive import Additive
from dynpred_core.models.kinds.learners.boosted import Boosted

__all__ = ["Additive", "Boosted"]
