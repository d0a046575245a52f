"""The kernels of `fastperc.prototypes`."""
