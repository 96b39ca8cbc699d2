"""The default fit, on one machine or many. `stages.py` has it from top to bottom."""
