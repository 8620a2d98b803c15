"""Numerical building blocks. Arrays in, arrays out: nothing here knows a cohort or a model."""
