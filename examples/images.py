"""A convolutional network on scikit-learn's handwritten digits, and a picture of its filters."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from fastperc import NetworkClassifier, plots
from fastperc.layers import Conv2D, Dense, MaxPool

digits = load_digits()
images, new_images, labels, new_labels = train_test_split(digits.images.astype("uint8"), digits.target, random_state=0)

model = NetworkClassifier([Conv2D(16, 3, padding="same"), MaxPool(2), Conv2D(32, 3), Dense(64)], random_state=0)
model.fit(images, labels)
print(model.summary())
print(f"{model.score(new_images, new_labels):.1%} of {len(new_labels)} new images are read correctly.")
plots.filters(model).figure.savefig("filters.png")
