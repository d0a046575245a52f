"""Fitted models for use outside the estimators: frozen for one row at a time, or exported to ONNX."""
