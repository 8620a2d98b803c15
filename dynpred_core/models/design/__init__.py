"""From the columns of a cohort to the numbers that a model reads, and back."""
