"""The twins' answers in words."""

from collections.abc import Callable

import numpy as np

from dynpred_core.cohort.units import duration
from dynpred_core.cohort.wording import percent
from dynpred_core.review.headline import count_in_words
from dynpred_core.review.outlook import Risk
from dynpred_core.review.twin_answers import Answer
from dynpred_core.review.twins import DRAWS, TwinMaker


def futures_headline(chance: Answer, outcome: str, span: str) -> str:
    count = count_in_words(Risk(chance.estimate, chance.lower, chance.upper))
    return f"Of 100 possible futures, {count} end in {outcome} within {span}."


def provenance(maker: TwinMaker) -> str:
    """Where the twins come from, and what their spread holds."""
    made = f"{DRAWS:,} futures were simulated from what is known today."
    if maker.lender:
        lender = f"{maker.lender.about.kind} model"
        made += f" Marker paths are drawn from the {lender}, to match how each future ends."
    if maker.replicates:
        return f"{made} Their spread includes the uncertainty of the fit."
    return f"{made} Without bands, their spread leaves out the uncertainty of the fit."


def chance_in_words(answer: Answer) -> tuple[str, str]:
    """The figure and its interval."""
    return _with_interval(answer, percent)


def count_of_events_in_words(answer: Answer) -> tuple[str, str]:
    return _with_interval(answer, lambda count: f"{count:.{2 if count < 0.1 else 1}f}")


def time_in_words(answer: Answer, room: float, unit: str) -> tuple[str, str]:
    """`room` is how far the model can look ahead."""

    def words(time: float) -> str:
        rounded = float(f"{min(time, room):.2g}")
        return duration(rounded, unit) if time <= room else f"over {duration(room, unit)}"

    return _with_interval(answer, words)


def _with_interval(answer: Answer, words: Callable[[float], str]) -> tuple[str, str]:
    if np.isnan(answer.lower):
        return words(answer.estimate), "No interval yet: it comes with the model's bands."
    ends = dict.fromkeys([words(answer.lower), words(answer.upper)])
    return words(answer.estimate), f"95% interval: {' to '.join(ends)}"
