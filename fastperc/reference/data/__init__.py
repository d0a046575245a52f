"""`kernels/data` in NumPy."""
