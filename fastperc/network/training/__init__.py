"""Solvers, optimisers, and the held-out rows that stop them."""
