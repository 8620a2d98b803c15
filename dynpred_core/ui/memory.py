"""How much memory a visitor's work holds, and giving back what it has let go."""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterable
from typing import Any
from weakref import WeakSet

import numpy as np
import pandas as pd

_SAMPLE = 100  # of the objects in an array, which stand for the rest


def size_of(*things: object) -> int:
    """Bytes in these things and all that they hold, each counted once. Functions are not opened."""
    waiting, seen = list(things), dict[int, object]()
    while waiting:
        thing = waiting.pop()
        if id(thing) not in seen:
            seen[id(thing)] = thing
            waiting += _parts(thing)
    return sum(map(_own_size, seen.values()))


def give_back() -> None:
    gc.collect()  # Streamlit's own collection after each run is off: see config.toml
    if platform.libc_ver()[0] == "glibc":  # it keeps freed memory, in a heap for each thread
        ctypes.CDLL(None).malloc_trim(0)


def _parts(thing: object) -> Iterable[object]:
    if isinstance(thing, dict):
        return thing.values()
    if isinstance(thing, list | tuple | WeakSet):
        return thing
    if callable(thing) or isinstance(thing, pd.DataFrame | pd.Series | pd.Index):
        return ()
    return getattr(thing, "__dict__", {}).values()


def _own_size(thing: Any) -> int:
    if not isinstance(thing, np.ndarray):
        return sys.getsizeof(thing)  # pandas answers for a table's contents
    if thing.dtype != object or not thing.size:
        return thing.nbytes
    some = thing.flat[:: thing.size // _SAMPLE + 1]
    return thing.nbytes + thing.size * sum(map(sys.getsizeof, some)) // len(some)
