"""Writing a file so that a failure leaves the old one whole."""

import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from dynpred_core.errors import DataError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose bytes take the place of `path` once all of them are on disk."""
    # A plain neighbour inherits the folder's permissions, as a temporary folder's file would not.
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
    try:
        for left_by_a_killed_save in path.parent.glob(f".{glob.escape(path.name)}.*.draft"):
            left_by_a_killed_save.unlink(missing_ok=True)
        try:
            with draft.open("xb") as stream:
                if path.exists():  # a private file stays private
                    draft.chmod(path.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}.") from None
