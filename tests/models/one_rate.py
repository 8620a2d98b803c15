"""A whole kind of model. `test_laws.py` and `test_new_kind.py` put it in the table of kinds."""

import sys
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar
from unittest.mock import patch

import numpy as np

import dynpred_core as dp
from dynpred_core.models.inference.terms import Term
from dynpred_core.models.options import About, Options
from dynpred_core.models.parametric import ParametricModel
from dynpred_core.models.registry import KINDS


@dataclass(frozen=True, kw_only=True)
class OneRateOptions(Options):
    extra_events: float = field(default=0.0, metadata={"help": "Added to the count."})


def rates(follow_up, extra_events, weights):
    return ((weights @ follow_up.had_event + extra_events) / (weights @ follow_up.duration))[
        :, None
    ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OneRate(dp.Model[OneRateOptions]):
    """It only predicts: it has no estimates to report."""

    about: ClassVar[About] = About(
        kind="one_rate", title="One rate for all", short_title="One rate", description="A toy."
    )
    options_type: ClassVar[type[Options]] = OneRateOptions

    @classmethod
    def estimate(cls, sample, options, progress):
        (rate,) = rates(sample.follow_up, options.extra_events, sample.weights[None])
        return cls(options=options, design=sample.design, parameters=rate)

    def refitter(self, sample):
        return partial(rates, sample.follow_up, self.options.extra_events)

    def incidence(self, histories, times, parameters):
        ahead = times - histories.landmark[:, None]
        return -np.expm1(-parameters[..., None] * ahead)[..., None]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ReportedRate(OneRate, ParametricModel[OneRateOptions]):
    """The same, with a summary."""

    about: ClassVar[About] = replace(OneRate.about, kind="reported_rate", short_title="Reported")

    @classmethod
    def estimate(cls, sample, options, progress):
        rate = OneRate.estimate(sample, options, progress).parameters
        variance = rate[None] / sample.follow_up.exposure
        return cls(options=options, design=sample.design, parameters=rate, covariance=variance)

    def terms(self, parameters):
        return [Term("event", "rate", parameters[:, 0] / self.design.time_scale, "positive")]


@contextmanager
def in_the_table():
    sys.modules["dynpred_core.models.kinds.one_rate"] = sys.modules[__name__]
    with patch.dict(KINDS, one_rate="one_rate:OneRate"):
        yield
