"""The form: the question, a card for each kind of model, and the Fit button."""

from collections.abc import Iterator
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dynpred_core import limits
from dynpred_core.charts.theme import kind_colour
from dynpred_core.cohort.cohort import Cohort, levels_of
from dynpred_core.cohort.units import duration
from dynpred_core.errors import DataError, DynPredError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.options import About, Options
from dynpred_core.models.registry import Spec, model_classes
from dynpred_core.ui import effort, fitting
from dynpred_core.ui.models.options import family_badge, own_options, state
from dynpred_core.ui.models.question import question
from dynpred_core.ui.widgets import card, errors_shown, escape, section, show_problem
from dynpred_core.ui.workspace import FITTING, Workspace

LEAST_REPLICATES = 50  # fewer cannot place the ends of a 95% band
CHOOSE_TYPES = " Here, the types are under “Columns and bands”."
TRANSFORMS = {"auto": "Log where skewed", "none": "As measured", "log": "Log of every marker"}


def choose_and_fit(workspace: Workspace, source: Cohort) -> None:
    with card("question"):
        row = st.container(horizontal=True, vertical_alignment="bottom")
        asked = question(workspace, workspace.as_read or source, row)
        source, cause, window, censor = asked.cohort, asked.cause, asked.window, asked.censor
        last = fitting.last_request(workspace) or fitting.Request(fitting.suitable_specs(source))
        with st.expander("Columns and bands", type="compact"):
            shared = _shared_options(source, last)
            replicates = _replicates(last)
    problems = st.container()
    section("Models to fit", effort.preselection_in_words(source))
    specs, valid = _cards(source, None if censor else cause, shared, last)
    label = "Fit models" if specs else "Use this question"
    row.space("stretch")
    with problems, errors_shown():
        if workspace.models and not asked.is_that_of(workspace):
            st.info(f"The pages keep to the earlier question until you press “{label}”.")
        if row.button(label, type="primary", icon=":material/play_arrow:", disabled=not valid):
            span = source.time.max() - source.follow_up.entry.min()
            if specs and window > span:
                longest = duration(span, source.time_unit)
                raise DataError(f"Follow-up spans {longest}. Choose a shorter window.")
            workspace.jobs.check_room(FITTING)
            fitting.ask(workspace, cause, window, censor, asked.ending)
            fitting.start_fitting(workspace, fitting.Request(specs, replicates))
            st.rerun()


def _shared_options(cohort: Cohort, last: fitting.Request) -> dict[str, Any]:
    start, label = last.specs[0].options if last.specs else Options(), cohort.description.label
    shared: dict[str, Any] = {}
    offered = {"covariates": cohort.covariates, "markers": cohort.markers}
    for column, (role, names) in zip(st.columns(2), offered.items(), strict=True):
        given = _union([getattr(spec.options, role) for spec in last.specs])
        if names and column.toggle(
            f"Choose the {role} myself", given is not None, **state(f"own-{role}")
        ):
            shared[role] = column.multiselect(
                role.capitalize(), names, given, label, placeholder="None", wrap=True, **state(role)
            )
    with st.container(horizontal=True):
        place = list(TRANSFORMS).index(start.transform) if isinstance(start.transform, str) else 0
        shared["transform"] = st.selectbox(
            "Scale of numbers",
            TRANSFORMS,
            place,
            TRANSFORMS.__getitem__,
            width=220,
            **state("transform"),
        )
        tables = cohort.patients[list(cohort.covariates)], cohort.visits[list(cohort.markers)]
        if numeric := [name for table in tables for name in table.select_dtypes("number")]:
            shared["smooth"] = st.multiselect(
                "Columns whose effect may curve",
                numeric,
                [
                    n
                    for n in _union([spec.options.smooth for spec in last.specs]) or ()
                    if n in numeric
                ],
                label,
                help="Each gets a spline, as for a value that harms when high and when low. Models "
                "that follow a marker's path keep its effect straight.",
                placeholder="None",
                **state("smooth"),
            )
        if len(cohort.event_types) > 1:
            types = st.multiselect(
                "Types of repeat event",
                cohort.event_types,
                [name for name in start.event_type or () if name in cohort.event_types],
                placeholder="All",
                **state(f"event-types-{cohort.event_types}"),
            )
            shared["event_type"] = types or None
    return shared


def _union(lists: list[tuple[str, ...] | None]) -> list[str] | None:
    """The columns that were named. A kind may have been given only those that it can use."""
    named = [names for names in lists if names is not None]
    return list(dict.fromkeys(name for names in named for name in names)) if named else None


def _replicates(last: fitting.Request) -> int:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        wanted = st.toggle("Find bands after fitting", last.replicates > 0, **state("bands"))
        count = st.number_input(
            "Bootstrap resamples",
            LEAST_REPLICATES,
            limits.REPLICATES.most,
            max(last.replicates or fitting.REPLICATES, LEAST_REPLICATES),
            step=50,
            disabled=not wanted,
            width=170,
            **state("replicates"),
        )
    return count if wanted else 0


def _cards(
    cohort: Cohort, cause: int | None, shared: dict[str, Any], last: fitting.Request
) -> tuple[list[Spec], bool]:
    """The chosen models, simplest first, and whether all their options are valid."""
    reasons = {kind: fitting.reason_against(kind, cohort, cause) for kind in model_classes()}
    for kind in (each for each in reasons if each.about.states and reasons[each]):
        chosen = kind.options_type(event_type=tuple(shared.get("event_type") or ()) or None)
        reason = kind.unsuitable(cohort, chosen)
        reasons[kind] = reason and reason + CHOOSE_TYPES * ("event_type" in reason)
    suited = sorted(
        (kind for kind in reasons if not reasons[kind]), key=lambda kind: not kind.about.mixes
    )
    specs, valid = {}, True
    for kind, box in _grid("suited", suited):
        with box:
            try:
                specs[kind] = _card(kind, cohort, shared, last)
            except DynPredError as error:
                show_problem(str(error))
                valid = False
    if unsuited := [kind for kind in reasons if reasons[kind]]:
        section("Models that do not apply")
    for kind, box in _grid("unsuited", unsuited):
        box.caption(escape(reasons[kind]))
    return [spec for kind in reasons if (spec := specs.get(kind))], valid


def _grid(
    name: str, kinds: list[type[AnyModel]]
) -> Iterator[tuple[type[AnyModel], DeltaGenerator]]:
    grid = st.container(key=f"grid-{name}")
    for kind in kinds:
        about = kind.about
        with grid:
            box = card(about.kind, about.title, kind_colour(about.kind), stretch=True)
        yield kind, box


def _card(
    kind: type[AnyModel], cohort: Cohort, shared: dict[str, Any], last: fitting.Request
) -> Spec | None:
    about = kind.about
    earlier = next((spec for spec in last.specs if spec.kind == about.kind), None)
    badges = [":green-badge[Recommended]"] * kind.about.mixes
    badges += [f":blue-badge[{use}]" for use in _uses(about, cohort)]
    (heading := st.empty()).markdown(" ".join(badges))
    st.caption(escape(about.description))
    st.space("stretch")
    with st.container(
        horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"
    ):
        if not st.checkbox(f"Use {about.short_title}", bool(earlier), **state(f"use-{about.kind}")):
            return None
        with st.popover("Options", type="tertiary", key=f"options-{about.kind}"):
            own = own_options(about.kind, (earlier or Spec(about.kind)).options, cohort)
    options = shared | own
    if "markers" in shared and not about.ordinal_markers:
        options["markers"] = [m for m in shared["markers"] if not levels_of(cohort.visits[m])]
    if "smooth" in shared and about.markers == "required":
        options["smooth"] = [name for name in shared["smooth"] if name not in cohort.markers]
    spec = Spec(about.kind, **options)
    heading.markdown(" ".join(badges + family_badge(spec.options)))
    return spec


def _uses(about: About, cohort: Cohort) -> list[str]:
    uses = ["Covariates"] * bool(cohort.covariates)
    if about.markers != "ignored" and cohort.markers:
        uses.append("Markers at entry" if about.markers_at_entry else "Markers")
    return uses + ["Repeat events"] * (about.events != "ignored" and len(cohort.events) > 0)
