"""The options of the landmark models."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

from dynpred_core.errors import DataError
from dynpred_core.models.design.features import Feature
from dynpred_core.models.design.landmarks import Variant
from dynpred_core.models.kinds.cox import CoxOptions
from dynpred_core.models.options import check_question


@dataclass(frozen=True, kw_only=True)
class LandmarkOptions(CoxOptions):
    window: float | None = field(
        default=None,
        metadata={
            "label": "How far ahead",
            "help": "How far ahead the model predicts. Default: a third of follow-up.",
        },
    )
    landmarks: tuple[float, ...] | None = field(
        default=None,
        metadata={
            "label": "Starting times to learn from",
            "help": "The starting times to learn from. Default: as far as events allow.",
        },
    )
    cover: tuple[float, ...] = field(
        default=(),
        metadata={
            "label": "Further starting times",
            "help": "Further starting times that the grid must serve.",
        },
    )
    variant: Variant = field(
        default="smooth",
        metadata={
            "label": "How starting times share a fit",
            "help": "smooth and visits predict from any time within the grid; stratified and "
            "separate only from its points.",
        },
    )
    features: tuple[Feature, ...] = field(
        default=("value", "count", "recency"),
        metadata={
            "label": "What is read from the history",
            "help": "What the model reads from each marker (value, average, slope, change) "
            "and from repeat events (count, recency).",
        },
    )
    interactions: bool = field(
        default=False,
        metadata={
            "label": "Marker effects depend on covariates",
            "help": "Let each marker's effect depend on the covariates.",
        },
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_question(self.window, self.landmarks)
        if not all(0 <= time < math.inf for time in self.cover):
            raise DataError("The landmarks to cover must be numbers, zero or more.")

    def aimed_at(self, landmarks: tuple[float, ...], window: float, cause: int | None) -> Self:
        return replace(self, window=max(self.window or 0, window), cover=(*self.cover, *landmarks))
