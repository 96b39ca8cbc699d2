"""`AdditiveModel.ratio_table`: ratios against base levels, with their intervals."""
