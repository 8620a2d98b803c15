"""The joint model with shared random effects. `docs/methods/joint.md` has its mathematics."""

from dynpred_core.models.kinds.joint.model import Joint, JointOptions

__all__ = ["Joint", "JointOptions"]
