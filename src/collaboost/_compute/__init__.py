"""Compiled kernels, vector lanes and threads: the machinery under every other package."""
