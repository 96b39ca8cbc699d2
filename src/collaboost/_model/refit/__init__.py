"""`AdditiveModel.refit`: the same terms and cells, with values from new rows."""
