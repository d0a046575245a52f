"""Exporting a model as one C99 header."""
