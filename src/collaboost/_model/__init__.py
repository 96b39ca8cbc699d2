"""The additive model: tables, scoring, explaining, its file, SQL and ONNX."""
