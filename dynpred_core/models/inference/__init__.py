"""What is said of a fit: its training data, estimates, replicates and posterior."""
