"""One class for each family of outcome."""
