"""The options that the learners share."""

from dataclasses import dataclass, field, replace
from typing import Self

from dynpred_core.models.design.summaries import SUMMARIES, Summary
from dynpred_core.models.options import Options, check_question


@dataclass(frozen=True, kw_only=True)
class LearnerOptions(Options):
    window: float | None = field(
        default=None,
        metadata={
            "label": "How far ahead",
            "help": "How far ahead the model should be best. Default: a third of follow-up.",
        },
    )
    landmarks: tuple[float, ...] | None = field(
        default=None,
        metadata={
            "label": "Starting times to learn from",
            "help": "The starting times at which the model should be best. Default: all alike.",
        },
    )
    features: tuple[Summary, ...] = field(
        default=SUMMARIES,
        metadata={
            "label": "What it reads",
            "help": "From each marker: value, recent, average, slope, lowest, highest, and testing "
            "(whether, when and how often it was measured). From each type of event: count and "
            "recency.",
        },
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_question(self.window, self.landmarks)

    def aimed_at(self, landmarks: tuple[float, ...], window: float, cause: int | None) -> Self:
        return replace(
            self, window=self.window or window, landmarks=self.landmarks or landmarks or None
        )
