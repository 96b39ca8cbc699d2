"""What a column is, the input validator, and bin numbers."""
