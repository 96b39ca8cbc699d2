"""Choosing and fitting a model's terms from sums over rows. It knows arrays only."""
