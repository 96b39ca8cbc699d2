"""The check that most of these jobs make."""

import numpy as np


def agree(what, ours, theirs, tolerance):
    gap = np.abs(np.asarray(ours, float) - np.asarray(theirs, float)).max()
    print(f"{what:60}largest difference {gap:.1e}")
    assert gap <= tolerance, (ours, theirs)
