"""Boosting for a block of members at once. It knows arrays only."""
