"""Saved models and projects. `docs/saved-files.md` describes the format."""

from dynpred_core.storage.files import SUFFIX, Project, load, save

__all__ = ["SUFFIX", "Project", "load", "save"]
