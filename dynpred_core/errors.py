"""The errors that users can cause. Each message names the cause and a next step."""


class DynPredError(Exception):
    """The base of every error that is meant for a user's eyes."""


class DataError(DynPredError):
    """A file, table or option cannot be used as given."""


class FitError(DynPredError):
    """A model could not be fitted to this cohort."""


class RangeError(DynPredError):
    """A request lies outside the times that a model can speak for."""
