"""The additive model: its tables, scoring and explaining, and a folder for each further use."""
