"""Patients' data: the cohort, histories at a landmark, and reading users' files."""
