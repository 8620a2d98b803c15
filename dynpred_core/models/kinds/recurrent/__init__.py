"""Recurrent events and death: the joint frailty model and the two hierarchical copula models.

`process` turns parameters and histories into cumulative hazards, `integral` integrates over the
frailty and the death time, with the copula's `coupling`, and `scores`, `prediction` and `twins`
read that one integral. `search` finds the parameters.
"""

from dynpred_core.models.kinds.recurrent.model import JFM, JHCM, TVJHCM

__all__ = ["JFM", "JHCM", "TVJHCM"]
