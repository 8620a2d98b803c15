"""Copula families, one module each. `family.py` states what they share."""
