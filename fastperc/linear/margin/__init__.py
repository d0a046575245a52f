"""The hyperplane with the widest margin."""
