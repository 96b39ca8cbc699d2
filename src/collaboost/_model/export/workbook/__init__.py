"""A model or a card as an Excel workbook, with formulas that score a typed row."""
