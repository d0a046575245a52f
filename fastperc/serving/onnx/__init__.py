"""Exporting to ONNX, in standard operators. This package needs the `onnx` extra only once it is called."""
