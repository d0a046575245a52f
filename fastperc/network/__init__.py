"""Rprop, and multilayer perceptrons trained with it."""
