"""The parts of the Digital twin page."""
