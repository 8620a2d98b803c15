"""A semi-Markov model of the moves between states."""

from dynpred_core.models.kinds.multistate.model import Multistate

__all__ = ["Multistate"]
