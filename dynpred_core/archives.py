"""Zip archives, such as workbooks and saved work, opened only if they are within the limits."""

import zipfile
from math import ceil
from os import PathLike
from typing import IO

from dynpred_core import limits


def megabytes(size: int) -> int:
    return ceil(size / 1e6)


def open_archive(file: str | PathLike[str] | IO[bytes]) -> zipfile.ZipFile:
    """The archive, with nothing unpacked yet. Raises `zipfile.BadZipFile` if it is damaged.

    The stated sizes can be trusted for reading through this object: it never unpacks more.
    """
    archive = zipfile.ZipFile(file)
    limits.UNPACKED_MEGABYTES.check(megabytes(sum(part.file_size for part in archive.infolist())))
    return archive
