"""The kinds of layer, and where a list of them lies in the flat arrays of the kernels."""
