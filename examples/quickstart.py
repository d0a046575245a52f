"""Train a perceptron on a few film ratings, then on handwritten digits, beside the NumPy reference."""

from timeit import timeit

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from fastperc import Perceptron, check_separability, reference

# What two critics gave each of eight made-up films, out of 5, and whether our viewer liked it.
ratings = np.array([[1, 1], [3, 2], [2, 4], [3, 4], [2, 3], [4, 1], [5, 3], [1, 5]])
liked = np.array([False, False, True, True, True, False, True, True])

print(check_separability(ratings, liked))
model = Perceptron(random_state=0).fit(ratings, liked)
(first, second), bias = model.coef_[0], model.intercept_[0]
print(f"After {model.n_updates_} updates: liked if {first:.2f} * critic 1 + {second:.2f} * critic 2 > {-bias:.2f}")
print(f"A film rated 4 and 4 is {'liked' if model.predict([[4, 4]])[0] else 'not liked'}.\n")

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
model = Perceptron(random_state=0).fit(X, y)
print(
    f"Digits: {model.stop_reason_} after {model.n_iter_} epochs, {model.score(X_test, y_test):.1%} right on new ones."
)

ours = timeit(lambda: model.fit(X, y), number=1)
theirs = timeit(lambda: reference.train_perceptron(reference.rescaled(X), y, model.n_iter_, seed=0), number=1)
print(f"Training takes {ours * 1e3:.1f} ms; in NumPy, {theirs * 1e3:.0f} ms, or {theirs / ours:.0f} times as long.")
