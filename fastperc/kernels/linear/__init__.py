"""The kernels of `fastperc.linear`."""
