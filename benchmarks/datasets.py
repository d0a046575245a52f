"""The public data sets, read from the folder that `FASTPERC_DATA` names. docs/benchmarks.md lists them."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

CLASSIFICATION = [
    *["sonar", "mushroom", "ionosphere", "banknote", "spambase", "adult", "german_credit", "car"],
    *["letter", "pendigits", "satimage", "mnist_5k"],
]
REGRESSION = ["concrete", "kin8nm", "california_housing"]
SMALL_CLASSIFICATION = ["sonar", "ionosphere", "german_credit", "heart_cleveland", "banknote", "car"]
SMALL_REGRESSION = ["breast_tumor", "cholesterol", "pbc", "servo", "cpu", "concrete"]
PROBEN1 = ["cancer1", "card1", "diabetes1", "gene1", "glass1", "heart1", "horse1", "soybean1", "thyroid1"]
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
CAR_ORDERS = [
    ["low", "med", "high", "vhigh"],
    ["low", "med", "high", "vhigh"],
    ["2", "3", "4", "5more"],
    ["2", "4", "more"],
    ["small", "med", "big"],
    ["low", "med", "high"],
]


def have_data():
    return "FASTPERC_DATA" in os.environ


def data_path(name):
    return Path(os.environ["FASTPERC_DATA"]) / name


def read_table(name):
    """The features as a pandas frame, and the target."""
    table = pd.read_csv(data_path(f"{name}.csv.gz"))
    return table.iloc[:, :-1], table.iloc[:, -1]


def read_numbers(name):
    """X in float64, with categories one-hot and texts as TF-IDF, and y."""
    frame, y = read_table(name)
    if name == "sms_spam":
        return TfidfVectorizer().fit_transform(frame.iloc[:, 0].fillna("")), y.to_numpy()
    numbers = pd.get_dummies(frame).astype(float)
    return np.ascontiguousarray(numbers.fillna(numbers.median())), y.to_numpy()


def read_films():
    """Fandango's films, and whether Rotten Tomatoes' users liked each."""
    films = pd.read_csv(data_path("fandango.csv.gz"))
    giveaways = ["FILM", "RottenTomatoes_User", *films.filter(like="RT_user_norm")]
    return films.drop(columns=giveaways), films["RottenTomatoes_User"] >= 60


def read_proben1(name):
    """(X, y) for the training, validation and test rows."""
    lines = gzip.decompress(data_path(f"proben1/{name}.dt.gz").read_bytes()).decode().splitlines()
    bool_in, real_in, _, _, n_train, n_validation, _ = (int(line.split("=")[1]) for line in lines[:7])
    parts = np.split(np.loadtxt(lines[7:]), [n_train, n_train + n_validation])
    return [(part[:, : bool_in + real_in], part[:, bool_in + real_in :].argmax(axis=1)) for part in parts]


def read_fann(name):
    numbers = np.array(data_path(f"fann/{name}").read_text().split(), float)
    rows = numbers[3:].reshape(int(numbers[0]), -1)
    return rows[:, :-1], rows[:, -1] > rows[:, -1].mean()


def read_fashion_mnist(part):
    """uint8 images and labels of the "train" or the "t10k" part."""
    images = gzip.decompress((FASHION_MNIST / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION_MNIST / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784), np.frombuffer(labels, np.uint8, offset=8)


def read_series(name, part):
    """A list of float32 (steps, channels) and their labels, of the "train" or the "test" part."""
    with np.load(data_path(f"series/{name}.npz")) as stored:
        steps, lengths, y = (stored[f"{key}_{part}"] for key in ("steps", "lengths", "y"))
    return np.split(steps.astype(np.float32), np.cumsum(lengths)[:-1]), y
