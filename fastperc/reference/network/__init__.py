"""`kernels/network` in NumPy."""
