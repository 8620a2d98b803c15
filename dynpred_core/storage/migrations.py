"""Older files, brought up to the present format one version at a time.

A migration edits the JSON document, and gives each new key the value that keeps the old meaning.
"""

# ruff: noqa: C408

from collections.abc import Callable, Iterator
from math import inf
from typing import Any

Record = dict[str, Any]


def migrate(document: Record) -> None:
    for migration in MIGRATIONS[document["version"] - 1 :]:
        migration(
            document["content"] if document["holds"] == "project" else None, _models(document)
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


def _to_version_2(project: Record | None, models: Iterator[Record]) -> None:
    """Version 2 only added keys, and still left them out of a model that came from version 1."""


def _to_version_3(project: Record | None, models: Iterator[Record]) -> None:
    for saved in models:
        _fill_omitted_keys(saved["kind"], saved["fields"])
        _model_to_version_3(saved["kind"], saved["fields"])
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


def _model_to_version_3(kind: str, model: Record) -> None:
    model["training"] |= dict(
        censored_causes=[], labels={}, units={}, typical=None, fingerprint=None
    )
    if "process" in model:
        model["process"].pop("fatal_events", None)


def _project_to_version_3(project: Record) -> None:
    for cohort in filter(None, (project["cohort"], project["source"])):
        cohort["description"] |= dict(age_clock=False, censored_causes=[])
    if project["validation"]:
        project["validation"] |= dict(
            censored_causes=[],
            age_clock=False,
            late_entry=False,
            weighted=False,
            by_predictor={"rows": 0, "columns": []},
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

MIGRATIONS: tuple[Callable[[Record | None, Iterator[Record]], None], ...] = (
    _to_version_2,
    _to_version_3,
)
FORMAT_VERSION = len(MIGRATIONS) + 1
