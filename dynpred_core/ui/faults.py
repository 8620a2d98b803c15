"""Errors as users and logs see them. A log never gets an error's text: it may quote a patient."""

import logging
import traceback

from dynpred_core.errors import DynPredError

UNEXPECTED = (
    "Something went wrong inside DynPred. Your data is unchanged: try again, or with other "
    "settings. The server's log says where it happened, for a bug report."
)
OUT_OF_MEMORY = "The server ran out of memory. Try fewer patients, columns or models."


def in_words(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    return str(error) if isinstance(error, DynPredError) else UNEXPECTED


def without_values(record: logging.LogRecord) -> bool:
    """A log filter that keeps an error's type and place, and drops errors meant for the user."""
    error = record.exc_info[1] if record.exc_info else None
    if error is not None:
        place = "".join(traceback.format_tb(error.__traceback__))
        record.msg, record.args = f"Unexpected {type(error).__name__}\n{place}", ()
        record.exc_info = record.exc_text = None
    return not isinstance(error, DynPredError)


LOG = logging.getLogger("dynpred")
LOG.addFilter(without_values)
