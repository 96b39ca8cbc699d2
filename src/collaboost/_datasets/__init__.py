"""From what `fit` is given to binned rows, which every learner trains on."""
