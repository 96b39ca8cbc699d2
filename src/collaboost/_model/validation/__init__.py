"""Checking a model on rows: its quality, its tables by band, a rival, and drift."""
