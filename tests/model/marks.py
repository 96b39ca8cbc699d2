"""Warnings that are beside the point where rows are unusual on purpose."""

import pytest

UNUSUAL_ROWS = pytest.mark.filterwarnings(
    "ignore:Column .*(Such rows get|after the last in training)",
    "ignore:There are .* more such findings",
)
