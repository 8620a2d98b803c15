"""Pieces of a model that several kinds share."""
