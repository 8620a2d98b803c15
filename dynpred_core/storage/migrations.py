"""Older files, brought up to the present format one version at a time.

A migration edits the JSON document, and gives each new key the value that keeps the old meaning.
A list of numbers may stand for a new array.
"""

# ruff: noqa: C408

from collections.abc import Callable, Iterator
from math import inf
from typing import Any

Record = dict[str, Any]
Arrays = Callable[[int], Any]  # a file's arrays, by number


def migrate(document: Record, array: Arrays) -> None:
    for migration in MIGRATIONS[document["version"] - 1 :]:
        migration(
            document["content"] if document["holds"] == "project" else None,
            _models(document),
            array,
        )


def _models(document: Record) -> Iterator[Record]:
    """The fields of every model in a file, by kind; an ensemble's members too."""
    content = document["content"]
    pending = [content] if document["holds"] == "model" else [*content["models"].values()]
    for model in pending:
        pending += model["fields"].get("members", {}).values()
        yield model


def _columns(model: Record) -> list[Record]:
    return [
        each for role in ("covariates", "markers", "varying") for each in model["encoding"][role]
    ]


def _to_version_2(project: Record | None, models: Iterator[Record], array: Arrays) -> None:
    """Version 2 only added keys, and still left them out of a model that came from version 1."""


def _to_version_3(project: Record | None, models: Iterator[Record], array: Arrays) -> None:
    for saved in models:
        _fill_omitted_keys(saved["kind"], saved["fields"])
        _model_to_version_3(saved["kind"], saved["fields"], array)
    if project:
        _project_to_version_3(project)


def _fill(record: Record, defaults: Record) -> None:
    record |= defaults | record


def _fill_omitted_keys(kind: str, model: Record) -> None:
    """Before version 3, a key that was left at its default could be absent."""
    no_drift: Record = {"markers": [], "times": []}
    _fill(model["options"], _SHARED_OPTIONS | _OPTIONS[kind])
    for column in _columns(model):
        _fill(column, {"floor": -inf, "ceiling": inf})
    for member in model["options"].get("members") or ():
        if isinstance(member, dict):
            _fill(member, {"options": {}, "name": "", "weights": None})
    if kind == "backward":
        _fill(model, {"settling": no_drift, "hump_decay": None})
    elif kind == "joint":
        _fill(model["structure"]["trajectory"], {"settling": no_drift})
    elif kind == "copula":
        for margin in model["structure"]["markers"]:
            _fill(margin, {"evens_visits": False})
    elif "process" in model:  # whose default baseline differed between the versions
        model["options"]["baseline"] = model["process"]["death_baseline"]["form"]


def _model_to_version_3(kind: str, model: Record, array: Arrays) -> None:
    model["training"] |= dict(
        censored_causes=[], labels={}, units={}, typical=None, fingerprint=None
    )
    model["training"] |= dict(profile=None, validations=[])
    _design_to_version_3(model["encoding"])
    design, options = model["encoding"], model["options"]
    terms = sum(len(each["centres"]) for each in design["covariates"])
    weak = [2.5**-2 * options.get("prior", True)] * terms
    options["smooth"] = []
    if kind == "ensemble":
        del model["covariance"], model["log_likelihood"]
    else:
        model["sampling_covariance"] = None
    if kind == "cox":
        markers = design["markers"]
        logs = [each["log_origin"] is not None for each in markers]
        model["features"] = {
            "chosen": ["value"],
            "window": 1.0,
            "names": [
                f"log({m['name']})" if log else m["name"]
                for m, log in zip(markers, logs, strict=True)
            ],
            "labels": ["log " * log + m["label"] for m, log in zip(markers, logs, strict=True)],
            "centres": [each["centre"] for each in markers],
            "scales": [each["scale"] for each in markers],
        }
    elif "stacking" in model:
        stacking = model["stacking"]
        features = {
            key: stacking.pop(key) for key in ("chosen", "names", "labels", "centres", "scales")
        }
        stacking["features"] = features | {"window": stacking["grid"]["window"]}
        stacking["grid"]["steps"] = []
    elif kind == "joint":
        structure = model["structure"]
        structure["ridge"] = weak[: len(array(structure["hazard_columns"]["array"]))]
        structure["trajectory"]["serial"], options["serial"] = {"wanders": [], "until": inf}, "off"
    elif kind == "backward":
        model["serial"], options["serial"] = {"wanders": [], "until": inf}, "off"
        outcomes = model["outcomes"]
        outcomes["origin"], outcomes["event_time"] = (
            0.0,
            {
                "baseline": outcomes.pop("baseline"),
                "steps": outcomes.pop("event_times"),
                "counts": outcomes.pop("event_counts"),
                "ridge": [outcomes.pop("hazard_ridge")] * terms,
            },
        )
    elif kind == "copula":
        model["structure"]["event"] |= {"counts": [], "ridge": weak}
        evened = [margin.pop("evens_visits") for margin in model["structure"]["markers"]]
        options["visit_weights"] = "auto" if evened[0] == options["prior"] else "equal"
    elif "process" in model:
        process, options["earlier_events"] = model["process"], "unknown"
        process.pop("fatal_events", None)
        process["death_ridge"] = [2.5**-2] * len(array(process["death_columns"]["array"]))
        process |= {"from_entry": False, "mortal": True}
        process["run_up"], options["run_up"] = 0.0, "off"


def _design_to_version_3(design: Record) -> None:
    """Events were pooled and counted from time 0, and earlier values were carried to time 0."""
    types, noun = design.pop("event_types"), design["recurrent_event"]
    stream = {"label": " or ".join(types or [noun]), "types": types, "since": "time 0"}
    design["events"] = [stream | {"most": design.pop("most_events")}] * design.pop("uses_events")
    design |= {"facts": [], "selected": [], "start": 0.0, "longest": 1.0, "thin": []}
    design |= {"age_clock": False, "ending_types": []}
    for each in design["covariates"]:
        scales = [each.pop("scale")] * len(each["centres"])
        each |= {"log_origin": None, "knots": [], "flags_missing": False, "scales": scales}
        each["open_ended"] = False
    for each in (*design["markers"], *design["varying"]):
        each |= {"log_origin": 0.0 if each.pop("logged") else None, "knots": [], "earliest": 0.0}
        each["possible"] = [-inf, inf]


def _project_to_version_3(project: Record) -> None:
    for cohort in filter(None, (project["cohort"], project["source"])):
        cohort["description"] |= dict(age_clock=False, censored_causes=[], ending_types=[])
    if project["validation"]:
        project["validation"] |= dict(
            censored_causes=[],
            age_clock=False,
            late_entry=False,
            weighted=False,
            by_predictor={"rows": 0, "columns": []},
            forecasts={"rows": 0, "columns": []},
            shifts={"rows": 0, "columns": []},
            held_out_by="",
            states={"rows": 0, "columns": []},
            next_events={"rows": 0, "columns": []},
        )
    _name_censored_causes(project)
    project["typed"] = {}
    _rename_reserved_covariates(project)


def _name_censored_causes(project: Record) -> None:
    """A project showed them only as the causes that its source has and its cohort lacks."""
    described = project["cohort"]["description"]
    as_read = (project["source"] or project["cohort"])["description"]["causes"]
    censored = [name for code, name in as_read.items() if code not in described["causes"]]
    records = [described, project["validation"] or {}] + [
        saved["fields"]["training"]
        for saved in _models({"holds": "project", "content": project})
        if saved["fields"]["encoding"]["causes"] == described["causes"]
    ]
    for record in records:
        record["censored_causes"] = censored


def _rename_reserved_covariates(project: Record) -> None:
    """Covariates could be named `entry` or `sampling_weight`, which now mean something else."""
    names = {name: f"{name} (covariate)" for name in ("entry", "sampling_weight")}

    def rename(columns: list[Record]) -> None:
        for column in columns:
            column["name"] = names.get(column["name"], column["name"])

    for cohort in filter(None, (project["cohort"], project["source"])):
        rename(cohort["patients"]["columns"])
        for key in ("labels", "units", "avoid"):
            by_column = cohort["description"][key]
            cohort["description"][key] = {names.get(k, k): text for k, text in by_column.items()}
    for saved in _models({"holds": "project", "content": project}):
        rename(saved["fields"]["encoding"]["covariates"])
        options = saved["fields"]["options"]
        for key in ("covariates", "marker_covariates", "death_covariates", "event_covariates"):
            if options.get(key):
                options[key] = [names.get(name, name) for name in options[key]]


# The defaults of versions 1 and 2.
_SHARED_OPTIONS: Record = dict(
    covariates=None, markers=None, transform="auto", event_type=None, seed=0
)
_LANDMARK: Record = dict(
    ridge="auto",
    window=None,
    landmarks=None,
    cover=[],
    variant="smooth",
    features=["value", "count", "recency"],
    interactions=False,
)
_RECURRENT: Record = dict(psi=None, prior=True, death_covariates=None, event_covariates=None)
_OPTIONS: dict[str, Record] = {
    "cox": dict(ridge="auto"),
    "landmark": _LANDMARK,
    "landmark_frailty": dict(_LANDMARK, variance="auto"),
    "copula": dict(
        family="gaussian",
        baseline="spline",
        mean="spline",
        spread="linear",
        association="linear",
        covariates_in=["mean"],
        since_visit="survived",
        prior=True,
    ),
    "joint": dict(
        trajectory="auto", link=["value"], baseline="spline", marker_covariates=[], prior=True
    ),
    "backward": dict(
        time_effect="bounded",
        patients="all",
        by_cause=False,
        varying_covariates=[],
        max_event_time=None,
        baseline="cox",
    ),
    "jfm": dict(_RECURRENT, frailty="lognormal", clock="gap"),
    "jhcm": dict(_RECURRENT, family="clayton"),
    "tvjhcm": dict(_RECURRENT, family="clayton"),
    "ensemble": dict(members=None, window=None, landmarks=None, cause=None, mix=None),
}

MIGRATIONS: tuple[Callable[[Record | None, Iterator[Record], Arrays], None], ...] = (
    _to_version_2,
    _to_version_3,
)
FORMAT_VERSION = len(MIGRATIONS) + 1
