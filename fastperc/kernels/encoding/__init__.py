"""The kernels of `fastperc.encoding`."""
