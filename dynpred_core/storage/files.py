"""Writing and opening `.dynpred` files: zip archives of one JSON document and NumPy arrays."""

import io
import json
import os
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from dynpred_core import limits
from dynpred_core.archives import megabytes, open_archive
from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.evaluation import Validation
from dynpred_core.models.contract import AnyModel, Model
from dynpred_core.models.registry import Models
from dynpred_core.review.case import Case
from dynpred_core.storage.atomic import replacing
from dynpred_core.storage.codec import Packer, Unpacker
from dynpred_core.storage.migrations import FORMAT_VERSION, migrate
from dynpred_core.version import __version__

SUFFIX = ".dynpred"
FORMAT = "dynpred"
DOCUMENT = "dynpred.json"

File = str | os.PathLike[str] | IO[bytes]


@dataclass(frozen=True, eq=False)
class Project:
    """A cohort and the work done on it. Unlike a model, it holds patient data."""

    cohort: Cohort
    models: dict[str, AnyModel] = field(default_factory=dict)
    validation: Validation | None = None
    cause: int | None = None  # the outcome in view; None for the first event of any cause
    window: float | None = None
    source: Cohort | None = None  # the cohort as read, if `cohort` has other causes or ends earlier
    typed: dict[str, Case] = field(default_factory=dict)  # patients outside the cohort, by name


@dataclass(frozen=True, eq=False)
class _SavedCase:
    """A `Case` of the project's cohort."""

    covariates: Floats
    visit_times: Floats
    values: Floats
    event_times: Floats
    event_types: Ints
    entry: float


@dataclass(frozen=True, eq=False)
class _SavedProject:
    cohort: Cohort
    models: Models
    validation: Validation | None
    cause: int | None
    window: float | None
    source: Cohort | None
    typed: dict[str, _SavedCase]


def save(work: AnyModel | Project, file: File) -> None:
    """Write a model or a project. A file already at that path stays whole if writing fails."""
    packer = Packer()
    if isinstance(work, Model):
        holds, content = "model", packer.model(work)
    elif isinstance(work, Project):
        fields: dict[str, Any] = vars(work) | {"models": Models(work.models)}
        fields["typed"] = {name: _saved(case, work.cohort) for name, case in work.typed.items()}
        holds, content = "project", packer.pack(_SavedProject(**fields))
    else:
        raise DataError("Only a fitted model or a Project(cohort, models) can be saved.")
    document = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "holds": holds,
        "holds_patient_data": holds == "project",
        "content": content,
    }
    if not isinstance(file, str | os.PathLike):
        _write(document, packer.arrays, file)
        return
    with replacing(Path(file)) as stream:
        _write(document, packer.arrays, stream)


def _saved(case: Case, cohort: Cohort) -> _SavedCase:
    """Its values are positions in a cohort's columns and levels, so those must be the project's."""
    if _vocabulary(case.cohort) != _vocabulary(cohort):
        raise DataError("A typed-in patient must be a Case of the project's own cohort.")
    return _SavedCase(**{name: value for name, value in vars(case).items() if name != "cohort"})


def _vocabulary(cohort: Cohort) -> list[object]:
    names, blank = (*cohort.covariates, *cohort.markers), Case.new(cohort)
    return [cohort.time_unit, cohort.event_types, names, *map(blank.levels, names)]


def _write(document: dict[str, Any], arrays: list[NDArray[Any]], stream: IO[bytes]) -> None:
    text = json.dumps(document).encode()
    # What could not be opened again is not written.
    unpacked = len(text) + sum(array.nbytes + 128 for array in arrays)
    limits.UNPACKED_MEGABYTES.check(megabytes(unpacked))
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(DOCUMENT, text)
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


def load(file: File) -> Any:
    """Open a saved file: a fitted model, or a `Project`."""
    try:
        with open_archive(file) as archive:
            return _read(archive)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise DataError(f"Cannot open {file}: {error.strerror}.") from None
    except DAMAGE:
        raise DataError(
            "This is not a DynPred file, or it is damaged. Open another copy, or save it again."
        ) from None


# What a cut, altered or foreign file can raise on its way through zip, JSON and the records.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    msgspec.MsgspecError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _read(archive: zipfile.ZipFile) -> AnyModel | Project:
    document = json.loads(archive.read(DOCUMENT))
    if document["format"] != FORMAT or document["version"] < 1:
        raise ValueError("Another program's file")
    if document["version"] > FORMAT_VERSION:
        raise DataError(
            f"This file was saved by a newer DynPred (file format {document['version']}; this "
            f"release reads up to {FORMAT_VERSION}). Upgrade DynPred to open it."
        )

    @cache
    def array(number: int) -> NDArray[Any]:
        stored = io.BytesIO(archive.read(f"arrays/{number}.npy"))  # whole, to check its checksum
        return np.asarray(np.load(stored, allow_pickle=False))

    migrate(document, array)
    unpacker = Unpacker(array)
    if document["holds"] == "model":
        return unpacker.model(document["content"])
    saved = unpacker.unpack(document["content"], _SavedProject)
    cohort, source = _checked(saved.cohort), saved.source and _checked(saved.source)
    typed = {name: Case(cohort, **vars(case)) for name, case in saved.typed.items()}
    return Project(
        cohort, saved.models.by_name, saved.validation, saved.cause, saved.window, source, typed
    )


def _checked(cohort: Cohort) -> Cohort:
    tables = (cohort.patients, cohort.visits, cohort.events)
    checked = Cohort.from_tables(*tables, cohort.time_unit, cohort.description)
    return replace(checked, repairs=cohort.repairs)
