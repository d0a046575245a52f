"""`kernels/serving` in NumPy."""
