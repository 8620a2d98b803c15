"""The model contract (`contract.Model`), what the kinds share, and one module for each kind."""
