"""The parts of the Teaching lab."""
