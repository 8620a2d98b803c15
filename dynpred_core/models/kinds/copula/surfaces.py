"""Smooth functions of time and covariates: a marker's mean and log sd, and the association."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.inference.terms import Scale, Term
from dynpred_core.models.kinds.copula.options import Shape
from dynpred_core.numerics.prior import Prior
from dynpred_core.numerics.splines import b_splines, quantile_knots

DEGREES = {"constant": 0, "linear": 1, "cubic": 3, "spline": 3}
VISITS_A_PIECE = 100


@dataclass(frozen=True, eq=False)
class Surface:
    """Each term is one of (1, covariates) times one of (1, B-splines that start at 0).

    The first term is the intercept. Outside the training visits the surface is level.
    """

    knots: Floats
    degree: int
    covariate: Ints  # (q,) of each term; 0 for none
    spline: Ints  # (q,) likewise

    @classmethod
    def learn(
        cls,
        shape: Shape,
        time: Floats,
        weights: Floats,
        *,
        shifts: int,
        trends: int,
        most_pieces: int = 1,
    ) -> Self:
        """`shifts` covariates move the surface; `trends` covariates change its course too.

        It has no more terms in time than the visits have distinct times.
        """
        room = len(np.unique(time.round(6))) - 1
        degree = min(DEGREES[shape], room)
        wanted = min(most_pieces, int(weights.sum() // VISITS_A_PIECE)) if shape == "spline" else 1
        pieces = max(min(wanted, room - degree + 1), 1)
        first = float(time.min())
        knots = first + quantile_knots(time - first, weights, pieces, float(np.ptp(time)) or 1.0)
        splines = range(len(knots) + degree - 1)
        pairs = [(0, spline) for spline in splines]
        pairs += [(1 + each, 0) for each in range(max(shifts, trends))]
        pairs += [(1 + each, spline) for each in range(trends) for spline in splines[1:]]
        return cls(knots, degree, *np.array(pairs).T)

    @property
    def size(self) -> int:
        return len(self.spline)

    def matrix(self, time: Floats, covariates: Floats) -> Floats:
        """(m, q) from times (m,) and covariates (m, p)."""
        splines = b_splines(time, self.knots, self.degree)
        splines[:, 0] = 1
        columns = np.column_stack([np.ones(len(time)), covariates])
        return np.asarray(splines.take(self.spline, axis=1) * columns.take(self.covariate, axis=1))

    def prior(self, level: float, course: float, covariate: float) -> Prior:
        """Normal, with these sds on the intercept, the terms in time alone and the rest."""
        sd = np.select([self.covariate > 0, self.spline > 0], [covariate, course], level)
        return Prior.normal(self.size, sd)

    def terms(
        self,
        part: str,
        coefficients: Floats,
        design: Design,
        origin: float = 0.0,
        intercept: Scale = "plain",
    ) -> list[Term]:
        """Coefficients (R, q), for covariates and time in the user's units; `origin` is added."""
        straight = self.degree == 1
        per_covariate = np.append(1.0, design.scales)[self.covariate]
        span = np.ptp(self.knots) * design.time_scale if straight else 1.0
        spreads = per_covariate * np.where(self.spline > 0, span, 1.0)
        plain = coefficients / spreads
        # The terms in time alone lead, in order, and take up the covariates' centring.
        centred = plain * np.append(0.0, -design.zero * design.scales)[self.covariate]
        plain = plain - centred @ (self.spline[:, None] == np.arange(self.size))
        plain[:, 0] += origin
        names, labels = ("", *design.terms), ("", *design.term_labels)
        terms = []
        for at, (covariate, spline) in enumerate(zip(self.covariate, self.spline, strict=True)):
            course = "" if not spline else "time" if straight else f"spline {spline}"
            name = ":".join(filter(None, (names[covariate], course))) or "intercept"
            label = " × ".join(filter(None, (labels[covariate], course)))
            scale = "effect" if at else intercept
            terms.append(Term(part, name, plain[:, at], scale, label, spreads[at]))
        return terms
