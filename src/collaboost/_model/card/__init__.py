"""Models in points, which can be added up by hand: scorecards and nomograms."""
