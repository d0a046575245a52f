"""`kernels/encoding` in NumPy."""
