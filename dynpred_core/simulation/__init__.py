"""Cohorts whose truth is known, and simulation studies over them."""
