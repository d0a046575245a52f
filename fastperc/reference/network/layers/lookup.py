"""The first layer of a table network, as products with inputs that are spelled out."""

import numpy as np

from fastperc.reference.network.layers import Pass


def lookup(ranks: np.ndarray, bags: list[np.ndarray], flags: np.ndarray, n_lamps: int, tables: tuple) -> Pass:
    """`tables` are the vectors (entries, size) and the curves (knots, numbers, values of each).

    `ranks` is (rows, numbers). A bag is (rows, words), with negative ones for none; a category is a bag of one word.
    """
    vectors, curves = tables
    tents = np.maximum(1 - abs(ranks[:, None] - np.arange(len(curves))[:, None]), 0)  # (rows, knots, numbers)
    counts = [(bag[:, :, None] == np.arange(len(vectors))).sum(axis=1) for bag in bags]
    shares = [count / np.maximum(count.sum(axis=1, keepdims=True), 1) for count in counts]
    on_curves = np.einsum("rkn,knv->rnv", tents, curves)
    lamps = (flags[:, :, None] == np.arange(n_lamps)).any(axis=1)

    def backward(deltas: np.ndarray) -> tuple[np.ndarray, ...]:
        edges = on_curves[0].size + vectors.shape[1] * np.arange(len(bags) + 1)
        of_curves, *of_bags, _ = np.split(deltas, edges, axis=1)
        by_vector = sum((share.T @ part for share, part in zip(shares, of_bags, strict=True)), 0 * vectors)
        return by_vector, np.einsum("rkn,rnv->knv", tents, of_curves.reshape(on_curves.shape))

    return np.hstack([on_curves.reshape(len(ranks), -1), *(share @ vectors for share in shares), lamps]), backward
