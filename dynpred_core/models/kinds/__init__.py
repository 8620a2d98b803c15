"""One module or package for each kind of model. `models/registry.py` lists them."""
