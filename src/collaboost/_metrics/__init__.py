"""Figures of quality, as plain functions of targets and predictions."""
