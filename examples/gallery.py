"""Draw the pictures of the docs: `python examples/gallery.py [folder]`. Needs the `plots` extra."""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_digits, load_iris, make_moons

from fastperc import KohonenMap, MaxMarginClassifier, RpropClassifier, TopologySearch, plots

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
iris = load_iris()
species = iris.target_names[iris.target]
sepals, petals = iris.data[:, :2], iris.data[:, 2:]
moons = make_moons(400, noise=0.2, random_state=0)
digits = load_digits(return_X_y=True)


def panels(count):
    return pyplot.subplots(1, count, figsize=(4.4 * count, 3.7), layout="constrained")


figure, (left, middle, right) = panels(3)
widest = MaxMarginClassifier(C=np.inf).fit(petals[:100], species[:100])
plots.decision_boundary(widest, petals[:100], species[:100], left).set_title("the widest margin")
plots.hulls(petals[50:], species[50:], middle)
for ax in left, middle:
    ax.set(xlabel="petal length", ylabel="petal width")
plots.decision_boundary(RpropClassifier(random_state=0).fit(*moons), *moons, right).set_title("an Rprop network")
figure.savefig(folder / "boundaries.png", dpi=85)

figure, (left, right) = panels(2)
plots.learning_curves(RpropClassifier(early_stopping=True, random_state=0).fit(*digits), left)
plots.topology_scores(TopologySearch(RpropClassifier(), random_state=0).fit(*moons), right)
figure.savefig(folder / "curves.png", dpi=85)

figure, (left, right) = panels(2)
som = KohonenMap((14, 14), topology="hexagonal", random_state=0).fit(digits[0])
plots.distance_map(som, left)
plots.label_map(som, *digits, right)
figure.savefig(folder / "maps.png", dpi=85)

ax = plots.animate_learning(sepals[:100], species[:100], panels(1)[1], random_state=3)
ax.set(xlabel="sepal length", ylabel="sepal width")
ax.animation.save(folder / "learning.gif", writer="pillow", dpi=75)
