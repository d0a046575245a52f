"""`kernels/prototypes` in NumPy."""
