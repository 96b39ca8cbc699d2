"""Boosting for a booster of members at once. It knows arrays only."""
