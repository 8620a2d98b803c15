"""The one posterior that feeds risks, forecasts and twins.

Axes: R parameter vectors, n histories, G cells, K causes, T times, M markers, D draws.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.history import Histories
from dynpred_core.models.kinds.backward.belief import Belief, Scenarios, apply
from dynpred_core.models.kinds.backward.markers import MarkerModel, Visits
from dynpred_core.models.kinds.backward.ordinal import EP_DAMPING, Boxes, Sites
from dynpred_core.models.kinds.backward.outcomes import NEVER, Cells, FirstStage
from dynpred_core.models.predict.predictor import Endings, FutureRequest
from dynpred_core.numerics.mixed import mixture_quantiles
from dynpred_core.numerics.serial import MOMENT, Filter
from dynpred_core.numerics.splines import natural_splines

CELLS = 48
# Fixed counts, so that a history's result does not depend on who else is in the batch.
COLD_STEPS, WARM_STEPS = EP_DAMPING[:9], EP_DAMPING[-2:]
REPLICATE_STRIDE = 6  # EP's correction is small and smooth, so bands need it in few of the cells


@dataclass(frozen=True, eq=False)
class EventPosterior:
    markers: MarkerModel
    parts: dict[str, Floats]  # the marker model's parameters
    histories: Histories
    cells: Cells
    scenarios: Scenarios  # one for each cell, or for each cell and cause
    weights: Floats  # (R, n, C) the scenarios' posterior
    chances: Floats  # (R, n, G, K) the same, by cell and cause
    numeric: Belief  # from the numeric markers alone
    belief: Belief  # from all of them
    boxes: Boxes | None
    sites: Sites | None

    @classmethod
    def of(
        cls,
        markers: MarkerModel,
        outcomes: FirstStage,
        histories: Histories,
        visits: Visits,
        parameters: Floats,
        start: Sites | None = None,
    ) -> Self:
        """P(cell, cause | history) ∝ P(cell | x) P(cause | T, x) p(y | T, cause, x).

        Replicates `start` from the sites that the fitted parameters gave.
        """
        second_stage, first_stage = np.split(parameters, [markers.blocks.size], axis=1)
        parts, x = markers.blocks.split(second_stage), histories.covariates
        cells = Cells.after(histories.landmark, outcomes.cap, CELLS)
        log_prior = outcomes.log_cell_chances(first_stage, x, cells)[..., None]
        log_causes = outcomes.log_cause_chances(first_stage, x, cells.middles)
        if markers.groups > 1:
            log_prior, log_causes = log_prior + log_causes, np.zeros(1)
        features = markers.features(markers.nearness(parts, cells.middles[None]))
        flat = (len(parameters), len(histories), -1)
        scenarios = Scenarios(log_prior.reshape(flat), features.reshape(*flat, features.shape[-1]))
        _, numeric, boxes = markers.read(parts, visits)
        belief, sites = numeric, None
        correction: Floats | float = 0.0
        if boxes is not None:
            sites = start or Sites.flat(len(boxes.readings.owner))
            sites = boxes.converge(
                numeric, scenarios, sites, WARM_STEPS if start else COLD_STEPS
            ).sites
            belief = boxes.absorbed(numeric, sites)
            if start is None:
                correction = boxes.correction(belief, sites, scenarios.features)
            else:
                some, spread = _thinned(log_prior.shape[2], markers.groups)
                correction = (
                    boxes.correction(belief, sites, scenarios.features[:, :, some]) @ spread
                )
        weights = scenarios.weigh(belief, correction)[0]
        chances = weights.reshape(log_prior.shape) * np.exp(log_causes)
        found = (scenarios, weights, chances, numeric, belief, boxes, sites)
        return cls(markers, parts, histories, cells, *found)

    def incidence(self, times: Floats) -> Floats:
        """(R, n, T, K). Within its cell, an event's time is uniform."""
        return self.cells.passed(times) @ self.chances

    # Marker forecasts, for one parameter vector

    def quantiles(self, times: Floats, levels: Floats) -> Floats:
        """(n, T, M, levels) of the normal mixture over the scenarios that lie past each time."""
        histories = self.histories
        left = (1 - self.cells.passed(times)).repeat(self.markers.groups, axis=-1)
        weights = left * np.maximum(self.weights[0, :, None], NEVER)
        weights /= weights.sum(-1, keepdims=True)
        latest = [column.last(column.value, 0)[:, None, None] for column in histories.varying]
        varying = np.concatenate([np.empty((len(times), 1, 0)), *latest], axis=-1)
        owner = np.arange(len(times))[:, None]
        offset, basis, variances = self._given_lines(owner, times)
        fixed = (self._fixed(times, histories.covariates[:, None], varying) + offset)[0]
        lines = self.belief.mean_given(np.moveaxis(self.scenarios.features, 2, 0))
        means = np.moveaxis(fixed + _along(lines, basis)[:, 0], 0, -1)
        sds = np.sqrt(variances + self._noise[0] ** 2)
        return self._as_measured(
            mixture_quantiles(weights[:, :, None], means, sds[..., None], levels).swapaxes(-1, -2)
        ).swapaxes(-1, -2)

    def marker_fit(self, marker: int) -> tuple[Floats, Floats, Floats]:
        """For each record of a numeric marker: mean path, own path and standardised residual."""
        records, line = self.histories.markers[marker], slice(2 * marker, 2 * marker + 2)
        owner, matrix = records.owner, self.markers.matrix(self.histories, marker)
        coefficients = self.markers.mixed(self.parts, self.histories.covariates).coefficients
        fixed = np.vecdot(coefficients[0, owner, marker], matrix)
        expected = self.scenarios.moments(np.exp(self.scenarios.log_prior))[0]
        usual = apply(self.parts["shift"], expected)[0]
        lines = self.belief.mean_given(self.scenarios.moments(self.weights)[0])[0]
        offset, basis, variances = self._given_lines(owner, records.time)
        mean = fixed + np.vecdot(usual[owner, line], matrix[:, :2])
        fitted = fixed + offset[0, :, marker] + np.vecdot(lines[owner, line], basis[:, marker])
        left = self._noise[0, marker] ** 2 - variances[:, marker]
        return mean, fitted, (records.value - fitted) / np.sqrt(np.maximum(left, NEVER))

    # Twins

    def draw_events(
        self, draws: int, random: np.random.Generator, allowed: Floats | None = None
    ) -> tuple[Floats, Ints]:
        """Times (∞ past the cap) and causes from 0, each (R, n, D).

        `allowed` (R, n, D, G, K) is the share of each cell and cause that a draw may fall in.
        """
        chances = self.chances[:, :, None]
        if allowed is not None:
            chances = np.maximum(chances, NEVER) * allowed
        running = np.cumsum(chances.reshape(*chances.shape[:3], -1), axis=-1)
        level, within = random.random((2, *self.chances.shape[:2], draws))
        drawn = (running[..., :-1] <= level[..., None] * running[..., -1:]).sum(-1)
        cell, cause = np.divmod(drawn, self.chances.shape[-1])
        row, cells = np.arange(len(self.histories))[:, None], self.cells
        time = cells.starts[row, cell] + (1 - within) * cells.widths[row, cell]
        return np.where(cell == cells.starts.shape[1] - 1, np.inf, time), cause

    def completed(self, endings: Endings, random: np.random.Generator) -> tuple[Floats, Ints]:
        """Each twin's event time and cause (R, n, D), drawn where they are not known."""
        later = 1 - self.cells.passed(endings.until)
        cells = np.where(endings.ended[..., None], np.diff(later > 0, prepend=False), later)
        allowed = cells[..., None] * endings.causes[..., None, :]
        time, cause = self.draw_events(endings.until.shape[-1], random, allowed)
        return np.where(endings.ended, endings.until, np.maximum(time, endings.until)), cause

    def draw_markers(self, time: Floats, cause: Ints, request: FutureRequest) -> Floats:
        """(R, n, D, T, M) given each draw's event: first the lines, then the measurements."""
        markers, random = self.markers, request.random
        nearness = markers.nearness(self.parts, np.minimum(time, self.cells.cap))
        group = (cause % markers.groups)[..., None, None]
        features = np.take_along_axis(markers.features(nearness), group, axis=-2)[..., 0, :]
        features = np.moveaxis(features, 2, 0)
        lines = self.belief.mean_given(features)
        root = np.linalg.cholesky(self.belief.covariance)
        lines += apply(root, random.standard_normal(lines.shape))
        if self.boxes is not None:
            lines = self.boxes.draw_effects(self.numeric, features, lines, random)
        owner, now = np.arange(len(self.histories))[:, None], self.histories.landmark[:, None]
        offset, basis, _ = self._given_lines(owner, request.times)
        values = _along(lines, basis)
        values += self._fixed(request.times, request.covariates, request.varying) + offset
        for k, filtered in zip(markers.serial.markers, self._filters, strict=True):
            unknown = filtered.state(owner, now + MOMENT).draw(
                request.times, values.shape[:2], random
            )
            values[..., k] += unknown * self._sds[:, k, None, None]
        # Drawn even if unused, so that a seed gives the same lines with and without noise.
        noise = random.standard_normal(values.shape) * self._noise[:, None, None]
        return self._as_measured(np.moveaxis(values + request.noise * noise, 0, 2))

    @property
    def _sds(self) -> Floats:
        """(R, M) of a measurement about its line."""
        return np.exp(self.markers.log_noise(self.parts))

    @property
    def _noise(self) -> Floats:
        return self._sds * self.markers.serial.noise_shares(len(self.markers.levels))

    @cached_property
    def _filters(self) -> tuple[Filter, ...]:
        return self.markers.serial.filters(self.markers.tables(self.histories))

    def _fixed(self, times: Floats, covariates: Floats, varying: Floats) -> Floats:
        """(R, n, T, M) from covariates (n, T or 1, p) and varying ones (n, T or 1, V)."""
        path, effects = self.parts["path"][:, None], self.parts["covariates"][:, None]
        line = path[..., None, :, 0] + path[..., None, :, 1] * self.markers.paced(times)[..., None]
        line += self.markers.drift.excess(self.parts["drift"], line.shape[-1], times)
        return np.asarray(line + covariates @ effects.mT + varying @ path[..., 2:].mT)

    def _given_lines(self, owner: Ints, times: Floats) -> tuple[Floats, Floats, Floats]:
        """At these histories and times (...), a marker's level is fixed + offset + basis'line.

        It gives the offset (R, ..., M), the basis (..., M, 2), and the level's variance (..., M)
        within one scenario of the first parameter vector.
        """
        markers, count = self.markers, len(self.markers.levels)
        coefficients = markers.mixed(self.parts, self.histories.covariates).coefficients[:, owner]
        each = [
            markers.serial.seen(self._filters, k, owner, times, coefficients.shape[-1])
            for k in range(count)
        ]
        seen, unknown = (np.stack(part, axis=times.ndim) for part in zip(*each, strict=True))
        line = np.stack([np.ones(times.shape), markers.paced(times)], axis=-1)
        basis = line[..., None, :] - seen[..., :2]
        covariance = self.belief.covariance[0].reshape(-1, count, 2, count, 2)
        blocks = np.einsum("nkikj->nkij", covariance)[owner]
        variances = np.vecdot(basis, apply(blocks, basis)) + unknown * self._sds[0] ** 2
        return seen[..., -1] - np.vecdot(seen[..., :-1], coefficients), basis, variances

    def _as_measured(self, values: Floats) -> Floats:
        """Values (R, ..., M), with each latent score cut into its standardised category."""
        for k in np.flatnonzero(self.markers.levels).tolist():
            cuts = self.markers.cuts_of(self.parts, k)
            cuts = cuts.reshape(len(cuts), *[1] * (values.ndim - 2), -1)
            category = (values[..., k, None] > cuts).sum(-1)
            values[..., k] = self.markers.design.markers[k].encode(category * 1.0)
        return values


def _along(lines: Floats, basis: Floats) -> Floats:
    """(..., n, T, M) from lines (..., n, d) and what they are multiplied by (n, T, M, 2)."""
    level, slope = lines[..., None, ::2], lines[..., None, 1::2]
    return np.asarray(level * basis[..., 0] + slope * basis[..., 1])


@cache
def _thinned(cells: int, groups: int) -> tuple[Ints, Floats]:
    """The scenarios of a few of the cells, and the matrix that interpolates between them."""
    kept = np.arange(0, cells, REPLICATE_STRIDE)
    later = natural_splines(np.arange(cells) * 1.0, kept * 1.0)
    spread = np.vstack([1 - later.sum(1), later.T])
    return (groups * kept[:, None] + np.arange(groups)).ravel(), np.kron(spread, np.eye(groups))
