"""Replacing a trained model with a small one that predicts nearly the same."""
