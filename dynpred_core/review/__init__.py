"""Case review: one patient's outlook and its reasons, and whom to see first. Any kind of model."""
