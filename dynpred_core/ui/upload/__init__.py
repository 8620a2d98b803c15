"""From a user's files to a confirmed cohort."""

from dynpred_core.ui.upload.panel import upload_panel

__all__ = ["upload_panel"]
