"""A model as JSON, SQL, ONNX, frames and workbooks."""
