"""A model as JSON, SQL, ONNX and frames."""
