"""The scikit-learn face: validate, call the engine, fold into a model."""
