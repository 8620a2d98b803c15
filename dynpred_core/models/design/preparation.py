"""From a cohort and options to a training sample: choose the columns and learn their design."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort, as_numbers, check_cohort, levels_of
from dynpred_core.cohort.wording import number
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.design.columns import Covariate, EntryFact, Marker
from dynpred_core.models.design.encoding import Design, Sample, fit_weights
from dynpred_core.models.design.events import earlier_events, event_streams
from dynpred_core.models.design.features import LEAST_PATIENTS
from dynpred_core.models.design.selection import CLEAR, strongest
from dynpred_core.models.options import About, Options
from dynpred_core.numerics.cox import fit_cox
from dynpred_core.numerics.shrinkage import EVENTS_A_TERM

Weights = Sequence[float] | Floats | Mapping[Any, float] | pd.Series | None
ColumnT = TypeVar("ColumnT", Covariate, Marker)

LEAST_MEAN_WEIGHT = 0.1  # below it, as when weights sum to 1, priors would flatten every effect
MOST_DEFAULT_LEVELS = 12
MOST_LEVELS = 500  # for a kind that takes every column
MOST_DEFAULT_TERMS = 60
LEAST_DEFAULT_SHARE = 0.2  # of patients with a value


def training_patients(
    cohort: Cohort, weights: Weights, needs_outcome: bool = True
) -> tuple[Cohort, Floats]:
    """Those with a weight and some follow-up, and how many patients each counts as."""
    check_cohort(cohort)
    given = np.ones(len(cohort)) if weights is None else _in_order(weights, cohort)
    kept = (given > 0) & cohort.follow_up.informative
    if not cohort.status[kept].any() and not kept[cohort.event_owner].any():
        raise FitError(
            "No patient has an event, so there is nothing to learn from. Check which status "
            "values mean an event."
        )
    if not cohort.status[kept].any() and needs_outcome:
        raise FitError(
            "No patient has an event that ends follow-up. To predict the repeat events, use the "
            "multistate or jfm model, or make the first of them the outcome (`ending_at`)."
        )
    if given[kept].mean() < LEAST_MEAN_WEIGHT:
        raise DataError(
            f"Weights count as patients, and these make {kept.sum():,} patients worth "
            f"{number(given[kept].sum())}. Divide them by their mean, or give them as the cohort's "
            "'sampling_weight'."
        )
    return (cohort, given) if kept.all() else (cohort.where(kept), given[kept])


def _in_order(weights: Weights, cohort: Cohort) -> Floats:
    refusal = DataError(
        "Weights must be one number, zero or more, for each patient: a Series by id, or a list "
        "in the order of the patients table."
    )
    try:
        if isinstance(weights, pd.Series | Mapping):
            weights = pd.Series(weights).reindex(cohort.ids)
        given = np.array(weights, dtype=float)
    except (TypeError, ValueError):
        raise refusal from None
    if given.shape != (len(cohort),) or not (np.isfinite(given) & (given >= 0)).all():
        raise refusal
    return given


def prepare(
    about: About, cohort: Cohort, frequency: Floats, options: Options
) -> tuple[Sample, tuple[str, ...]]:
    """The encoded sample, and a note on each column that was left out or reordered."""
    learner = _Learner(about, cohort, fit_weights(cohort, frequency), options)
    design = learner.design()
    if not about.every_column:
        limits.TERMS.check(
            len(design.terms) * (options.covariates is not None)
            + len(design.markers) * (options.markers is not None)
        )
    sample = design.sample(cohort, frequency)
    if not about.every_column:
        sample = learner.without_collinear(learner.within_room(sample))
    return sample, tuple(learner.notes)


class _Learner:
    def __init__(self, about: About, cohort: Cohort, weights: Floats, options: Options) -> None:
        self.about, self.cohort, self.weights, self.options = about, cohort, weights, options
        self.notes: list[str] = []
        self.everyone, self.risk_sets = np.arange(len(cohort)), cohort.follow_up.risk_sets()

    def design(self) -> Design:
        cohort, options, follow_up = self.cohort, self.options, self.cohort.follow_up
        scale, causes = float(cohort.time.max()), cohort.description.causes
        self._check_named()
        markers, varying = self._markers(), self._usable(options.varying_columns(), "marker")
        return Design(
            time_unit=cohort.time_unit,
            time_scale=scale,
            age_clock=cohort.description.age_clock,
            causes={code: name for code, name in causes.items() if code in cohort.status},
            covariates=self._covariates(),
            facts=tuple(self._facts(markers)),
            markers=markers,
            varying=tuple(self._marker(name, as_given=True) for name in varying),
            recurrent_event=cohort.description.recurrent_event,
            ending_types=cohort.description.ending_types,
            events=event_streams(self.about, cohort, self.weights, options, self.notes),
            start=float(follow_up.entry.min()) / scale,
            longest=float(follow_up.duration.max()) / scale,
            thin=tuple(map(tuple, (follow_up.thin_stretches() / scale).tolist())),
        )

    # Which columns

    def _check_named(self) -> None:
        transform, cohort = self.options.transform, self.cohort
        for name in (*(transform if isinstance(transform, dict) else ()), *self.options.smooth):
            if name not in (offered := (*cohort.covariates, *cohort.markers)):
                raise DataError(f"The cohort has no column '{name}'. It has: {', '.join(offered)}.")
            if (
                name in self.options.smooth
                and name in cohort.markers
                and self.about.markers == "required"
            ):
                raise DataError(
                    f"This model cannot give the marker '{name}' a spline. Use the landmark or "
                    "additive model, or take it out of `smooth`."
                )

    def _covariates(self) -> tuple[Covariate, ...]:
        def drawback(name: str) -> str | None:
            column = self.cohort.patients[name]
            return self._drawback(column, ~np.isnan(as_numbers(column)))

        names = self.options.covariates
        if names is None:
            names = self._defaults(self.cohort.covariates, drawback)
        usable = self._usable((*names, *self.options.extra_covariates()), "covariate")
        return tuple(map(self._covariate, usable))

    def _markers(self) -> tuple[Marker, ...]:
        about, cohort, options = self.about, self.cohort, self.options
        if about.markers == "ignored":
            return ()

        def drawback(name: str) -> str | None:
            if levels_of(cohort.visits[name]) and not about.ordinal_markers:
                return "it is a category, and this model takes only numeric markers"
            return self._drawback(cohort.visits[name], self._read_by_model(name)[0] > 0)

        names = options.markers
        if names is None:
            offered = [name for name in cohort.markers if name not in options.varying_columns()]
            names = self._defaults(offered, drawback)
        markers = tuple(map(self._marker, self._usable(names, "marker")))
        if not about.ordinal_markers and (ordinal := [m.name for m in markers if m.levels]):
            raise DataError(
                f"'{ordinal[0]}' is a category, and this model takes only numeric markers. Leave "
                "it out, or use the landmark or backward model."
            )
        if about.markers == "required" and not markers:
            reason = "This model needs a repeated marker that it can use."
            raise FitError(" ".join([reason, *self.notes]))
        return markers

    def _facts(self, markers: tuple[Marker, ...]) -> Iterator[EntryFact]:
        """What a kind would miss: earlier events, and that a marker was not measured at entry."""
        if self.options.covariates is not None:
            return
        facts = [] if self.about.events == "optional" else earlier_events(self.cohort, self.options)
        if self.about.markers == "required" and self.options.transform != "none":
            facts += [
                EntryFact(
                    name=f"{m.name} unmeasured", label=f"{m.label}: none by entry", marker=m.name
                )
                for m in markers
            ]
        for fact in facts:
            values = fact.values(self.cohort, self.everyone)
            if self._common(values > values.min()) and self._common(values < values.max()):
                yield fact.ranged(values, self.weights, False).standardised(values, self.weights)

    def _common(self, chosen: Bools) -> bool:
        return bool(self.weights @ chosen >= LEAST_PATIENTS)

    def _read_by_model(self, marker: str) -> tuple[Ints, Floats]:
        """Each patient's count of the values that the model would read, and those values."""
        records = self.cohort.marker_records(marker)
        if not self.about.markers_at_entry:
            return records.counts, records.value
        known = records.until(self.everyone, self.cohort.follow_up.entry)
        return known.counts, known.last(known.value, np.nan)

    def _drawback(self, column: "pd.Series[Any]", known: Bools) -> str | None:
        if not self.about.every_column:
            if self.weights @ known < LEAST_DEFAULT_SHARE * self.weights.sum():
                return "few patients have it" + " at entry" * self.about.markers_at_entry
            if len(levels_of(column)) > MOST_DEFAULT_LEVELS:
                return f"it has more than {MOST_DEFAULT_LEVELS} categories"
        elif len(levels_of(column)) > np.clip(known.sum() / 3, MOST_DEFAULT_LEVELS, MOST_LEVELS):
            return "it has too many categories to learn from"
        return self.cohort.description.avoid.get(str(column.name))

    def _defaults(
        self, offered: Sequence[str], drawback: Callable[[str], str | None]
    ) -> tuple[str, ...]:
        drawbacks = {name: drawback(name) for name in offered}
        for reason in filter(None, dict.fromkeys(drawbacks.values())):
            self._leave_out([name for name in offered if drawbacks[name] == reason], reason)
        return tuple(name for name, reason in drawbacks.items() if not reason)

    def _leave_out(self, names: list[str], reason: str) -> None:
        if names:
            labels = ", ".join(self.cohort.description.label(name, unit=False) for name in names)
            self.notes.append(f"Left out {'each of ' * (len(names) > 1)}{labels}: {reason}.")

    def _usable(self, names: Sequence[str], role: str) -> tuple[str, ...]:
        cohort, is_marker = self.cohort, role == "marker"
        table, offered = (
            (cohort.visits, cohort.markers) if is_marker else (cohort.patients, cohort.covariates)
        )
        usable = []
        for name in dict.fromkeys(names):
            if name not in offered:
                known = ", ".join(offered) or "none"
                raise DataError(f"The cohort has no {role} '{name}'. Its {role}s: {known}.")
            _check_not_mistyped(table[name])
            values = self._read_by_model(name)[1] if is_marker else as_numbers(table[name])
            values = values[~np.isnan(values)]
            if len(values) and np.ptp(values) > 1e-12 * np.abs(values).max():
                usable.append(name)
            else:
                at_entry = is_marker and self.about.markers_at_entry
                self._leave_out([name], "it does not vary" + " at entry" * at_entry)
        return tuple(usable)

    # Each column's transform

    def _covariate(self, name: str) -> Covariate:
        values, levels = (
            as_numbers(self.cohort.patients[name]),
            levels_of(self.cohort.patients[name]),
        )
        known, transform = ~np.isnan(values), self.options.transform_of(name, is_marker=False)
        covariate = Covariate(
            name=name,
            label=self.cohort.description.label(name),
            levels=tuple(levels[int(code)] for code in np.unique(values[known])) if levels else (),
            flags_missing=transform != "none" and self._common(~known),
            open_ended=self.about.every_column and len(levels) > MOST_DEFAULT_LEVELS,
        )
        values = covariate.read(values, levels)
        covariate = covariate.ranged(values[known], self.weights[known], transform == "auto")
        if transform == "log":
            covariate = covariate.with_log()
        elif transform == "auto" and not self.about.every_column:
            logged = covariate.unskewed(values[known], self.weights[known], from_zero=False)
            if logged.logged and not self._clearly_straight(covariate, logged, values):
                covariate = logged
        return self._finished(covariate, values, self.weights)

    def _clearly_straight(self, plain: Covariate, logged: Covariate, values: Floats) -> bool:
        """Whether the hazard follows a skewed covariate itself far better than its log."""
        filled = np.where(np.isnan(values), np.nanmedian(values), values)
        straight, bent = (
            fit_cox(self.risk_sets, (x[:, None] - x.mean()) / x.std(), self.weights, 1.0)
            for x in (plain.transformed(filled), logged.transformed(filled))
        )
        return 2 * (straight.log_likelihood - bent.log_likelihood) > CLEAR**2

    def _marker(self, name: str, as_given: bool = False) -> Marker:
        records, levels = self.cohort.marker_records(name), levels_of(self.cohort.visits[name])
        label = self.cohort.description.label(name)
        marker = Marker(name=name, label=label, levels=self._ranked_levels(name) if levels else ())
        values, weights = marker.read(records.value, levels), self.weights[records.owner]
        transform = "none" if as_given else self.options.transform_of(name, is_marker=True)
        marker = marker.ranged(values, weights, transform == "auto")
        if transform == "log":
            marker = marker.with_log()
        elif transform == "auto":
            marker = marker.unskewed(values, weights, from_zero=marker.lowest > 0)
        return self._finished(marker.bounded(values, weights), values, weights)

    def _finished(self, column: ColumnT, values: Floats, weights: Floats) -> ColumnT:
        known = ~np.isnan(values)
        if column.name in self.options.smooth:
            column = column.with_spline(values[known], weights[known])
        return column.standardised(values, weights).coarsened(values[known])

    def _ranked_levels(self, name: str) -> tuple[str, ...]:
        cohort, weights = self.cohort, self.weights
        records, levels = cohort.marker_records(name), levels_of(cohort.visits[name])
        codes, owner = records.value.astype(int), records.owner
        order = np.unique(codes)
        if len(order) > 2 and not cohort.visits[name].cat.ordered:
            # Alphabetical order would mean nothing; the event rate after each level does.
            later = cohort.follow_up.take(owner)
            events = np.bincount(codes, weights[owner] * later.had_event)[order]
            time_left = weights[owner] * (later.exit - np.maximum(records.time, later.entry))
            rates = events / (np.bincount(codes, time_left)[order] / cohort.time.max() + 1e-9)
            order = order[np.argsort(rates, kind="stable")]
            ranking = " < ".join(levels[code] for code in order)
            named = cohort.description.label(name, unit=False)
            self.notes.append(f"{named} has no stated order, so it was ordered by risk: {ranking}.")
        return tuple(levels[code] for code in order)

    # The columns together

    def within_room(self, sample: Sample) -> Sample:
        """No more default columns than the kind handles quickly. Shrinkage deals with the rest."""
        design, options = sample.design, self.options
        most_terms = MOST_DEFAULT_TERMS if options.covariates is None else len(design.terms)
        most_markers = None
        if options.markers is None and len(design.markers) > 1:
            most_markers = self.about.default_markers
            if self.about.markers == "required":  # each has a whole model, which no ridge steadies
                room = int(sample.follow_up.events()[1].sum() // EVENTS_A_TERM)
                most_markers = min(most_markers, max(room, 1))
        elif len(design.terms) <= most_terms:
            return sample
        kept = strongest(sample, most_terms, most_markers, options.extra_covariates())
        markers = [None, *(each.name for each in kept.markers)]
        kept = replace(kept, facts=tuple(each for each in kept.facts if each.marker in markers))
        survivors = {*kept.covariates, *kept.markers}
        dropped = [
            each.name for each in (*design.covariates, *design.markers) if each not in survivors
        ]
        self._leave_out(dropped, "it adds little beside the other columns")
        return sample.narrow(kept)

    def without_collinear(self, sample: Sample) -> Sample:
        design, x = sample.design, sample.histories.covariates
        left = (x.T * sample.weights) @ x / sample.weights.sum()  # given the terms kept so far
        kept: list[Covariate] = []
        for each in design.baseline:
            terms = design.positions([each.name])
            if each.flags_missing and _singular(left, terms):  # others go missing with it
                terms, centres, scales = terms[:-1], each.centres[:-1], each.scales[:-1]
                each = replace(each, flags_missing=False, centres=centres, scales=scales)
            if not _singular(left, terms):
                left = left - left[:, terms] @ np.linalg.solve(
                    left[np.ix_(terms, terms)], left[terms]
                )
                kept.append(each)
            elif not isinstance(each, EntryFact):
                self._leave_out([each.name], "other covariates already determine it")
        if tuple(kept) == design.baseline:
            return sample
        facts = tuple(each for each in kept if isinstance(each, EntryFact))
        design = replace(design, covariates=tuple(kept[: len(kept) - len(facts)]), facts=facts)
        return design.sample(sample.cohort, sample.frequency)


def _singular(products: Floats, terms: Ints) -> bool:
    return bool(np.linalg.eigvalsh(products[np.ix_(terms, terms)])[0] < 1e-9)


def _check_not_mistyped(column: "pd.Series[Any]") -> None:
    """One cell of text turns a measurement into a category with a level for each value."""
    if len(names := levels_of(column)) <= MOST_DEFAULT_LEVELS:
        return
    levels = pd.Series(names, dtype=object)
    text = levels[pd.to_numeric(levels, errors="coerce").isna()]
    if len(text) and len(levels) - len(text) > max(MOST_DEFAULT_LEVELS, len(text)):
        raise DataError(
            f"'{column.name}' holds numbers, but also text such as '{text.iloc[0]}'. Replace that "
            "text with a number or a blank."
        )
