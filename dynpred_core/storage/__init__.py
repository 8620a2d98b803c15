"""Saved models and projects. `docs/saved-files.md` describes the format."""

from dynpred_core.storage.files import Project, load, save

__all__ = ["Project", "load", "save"]
