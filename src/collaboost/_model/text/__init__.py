"""A model and its tables as words, for the terminal, a notebook and the report."""
