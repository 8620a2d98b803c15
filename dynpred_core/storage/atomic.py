"""Writing a file so that a failure leaves the old one whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from dynpred_core.errors import DataError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose bytes take the place of `path` once all of them are on disk."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".dynpred-") as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if path.exists():  # a private file stays private
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}.") from None
