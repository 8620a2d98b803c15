"""Landmark models: Cox models on patients' last known values, at many starting times."""

from dynpred_core.models.kinds.landmark.model import Landmark
from dynpred_core.models.kinds.landmark.options import LandmarkOptions

__all__ = ["Landmark", "LandmarkOptions"]
