"""The finished data sets of a study, kept so that an interrupted run can go on.

On disk it is JSON lines: what the study is, then one line a data set.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from dynpred_core.errors import DataError
from dynpred_core.studies.plan import Study
from dynpred_core.studies.trial import Trial
from dynpred_core.version import __version__


class Heading(msgspec.Struct):
    dynpred_study: dict[str, Any]


class Journal:
    """With no path, it lives in memory only."""

    def __init__(self, study: Study, path: str | Path | None = None) -> None:
        self.identity = _identity(study)
        self.trials: dict[tuple[str, int], Trial] = {}
        self._path = None if path is None else Path(path)
        if self._path is not None:
            with _plain_errors(self._path):
                self._open(self._path)

    def differences(self, study: Study) -> list[str]:
        """What keeps these results from counting towards `study`."""
        return [
            name for name, value in _identity(study).items() if self.identity.get(name) != value
        ]

    def add(self, trial: Trial) -> None:
        if self._path is not None:
            with _plain_errors(self._path):
                _append(self._path, trial)
        self.trials[trial.scenario, trial.number] = trial

    def _open(self, path: Path) -> None:
        if not path.exists() or not path.stat().st_size:
            _append(path, Heading(self.identity))
            return
        with path.open("rb") as stream:
            self.identity = msgspec.json.decode(
                stream.readline(1 << 24), type=Heading
            ).dynpred_study
            lines = stream.read().splitlines()
        for line in lines:
            try:
                trial = msgspec.json.decode(line, type=Trial)
            except msgspec.DecodeError:  # cut short by the interruption; it is run again
                continue
            self.trials[trial.scenario, trial.number] = trial


def _append(path: Path, record: Heading | Trial) -> None:
    """The line break comes first, so that a line cut short never spoils the next."""
    with path.open("ab") as stream:
        stream.write(b"\n" * bool(stream.tell()) + msgspec.json.encode(record))


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"Cannot use {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise DataError(f"{path} does not hold a study's results. Choose another name.") from None


def _identity(study: Study) -> dict[str, Any]:
    """All that a data set's results depend on. More data sets can be added later."""
    parts = vars(study.sizes) | {
        "release": __version__,
        "design": study.design,
        "scenarios": study.scenarios,
        "models": study.models,
        "landmarks and windows": list(study.windows.items()),
    }
    del parts["data_sets"]
    found: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(parts))
    return found
