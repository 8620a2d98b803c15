"""Widgets for a model's options, built from the types of its fields."""

from dataclasses import Field, fields
from typing import Any, get_args, get_origin, get_type_hints

import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import sentence
from dynpred_core.errors import DataError
from dynpred_core.models.options import Options
from dynpred_core.models.registry import model_classes
from dynpred_core.ui.widgets import escape, key

# The question sets the first three. Fixed weights would undo the ensemble's purpose.
NOT_ASKED = {"window", "cause", "cover", "mix", *(field.name for field in fields(Options))}
SPELT_OUT = {"t": "Student's t", "auto": "Automatic"}


def state(name: str) -> dict[str, Any]:
    """The keywords that keep a widget's value while it is folded away or on another page."""
    return {"key": key(name), "persist_state": "session"}


def family_badge(options: Options) -> list[str]:
    """For a kind whose title leaves its copula open."""
    family = vars(options).get("family")
    return [f":violet-badge[{_in_words(family)} copula]"] if family else []


def own_options(kind: str, start: Options, cohort: Cohort) -> dict[str, Any]:
    """The options that a kind has beyond the shared ones. The widgets start from `start`."""
    return {
        field.name: _widget(f"{kind}-{field.name}", field, start, cohort)
        for field in fields(start)
        if field.name not in NOT_ASKED
    }


def _widget(name: str, field: Field[Any], start: Options, cohort: Cohort) -> Any:
    hint, value = get_type_hints(type(start))[field.name], getattr(start, field.name)
    label = field.metadata.get("label", _in_words(field.name))
    words = start.choices(field.name)
    common = {"help": escape(field.metadata.get("help", "")) or None, **state(name)}
    types = (hint, *get_args(hint))
    many = next((each for each in types if get_origin(each) is tuple), None)
    if bool in types:
        return st.checkbox(label, value, **common)
    if many and words:
        return st.multiselect(label, words, value, _in_words, **common)
    if many and get_args(many)[0] is float:
        text = ", ".join(f"{number:g}" for number in value or ())
        typed = st.text_input(
            f"{label} ({cohort.time_unit})", text, placeholder="Automatic", **common
        )
        return _numbers(label, typed) or field.default
    if many:
        names = _names(field.name, cohort)
        given = [each for each in value or () if isinstance(each, str) and each in names]
        picked = st.multiselect(
            label, names, given, names.__getitem__, placeholder="Default", **common
        )
        return picked or field.default
    if float in types or int in types:
        number = value if isinstance(value, int | float) else None
        step, shown = (0.1, "%g") if float in types else (1, "%d")
        number = None if number is None else type(step)(number)
        given_number = st.number_input(
            label, value=number, step=step, format=shown, placeholder="Automatic", **common
        )
        return field.default if given_number is None else given_number
    chosen = words.index(value) if value in words else None
    return st.selectbox(label, words, chosen, _in_words, **common)


def _in_words(name: str) -> str:
    return SPELT_OUT.get(name) or sentence(name.replace("_", " "))


def _names(option: str, cohort: Cohort) -> dict[str, str]:
    """What an option that takes names can choose from, with their labels."""
    if option == "members":
        kinds = [
            kind for kind in model_classes() if not kind.about.mixes and not kind.unsuitable(cohort)
        ]
        return {kind.about.kind: kind.about.short_title for kind in kinds}
    of_visits = option.startswith("varying") or option.endswith("markers")
    columns = cohort.markers if of_visits else cohort.covariates
    return {name: cohort.description.label(name) for name in columns}


def _numbers(label: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise DataError(
            f"{label} must be numbers with commas between, such as 0, 1, 2.5."
        ) from None
