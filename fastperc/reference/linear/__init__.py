"""`kernels/linear` in NumPy."""
