"""Refitting a model's terms as a few cells each, at a price for every cell."""
