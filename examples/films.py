"""From a raw table to a saved, explained model: will Rotten Tomatoes' users like a film?

Usage: python examples/films.py fandango.csv.gz

The table is FiveThirtyEight's comparison of film scores (CC BY 4.0). This needs pandas and the `plots` extra, and
writes films.npz and films.png.
"""

import sys

import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from fastperc import RpropClassifier, TableEncoder, TopologySearch, check_separability, load, plots, save

films = pd.read_csv(sys.argv[1])
liked = films.pop("RottenTomatoes_User") >= 60
films = films.drop(columns=films.filter(like="RT_user_norm").columns)  # the answer, on other scales
train, test, liked_train, liked_test = train_test_split(films, liked, random_state=0)

encoder = TableEncoder().fit(train)  # it drops the titles by itself
print(encoder.summary())
print(check_separability(encoder.transform(train), liked_train))

search = TopologySearch(make_pipeline(TableEncoder(), RpropClassifier()), random_state=0).fit(train, liked_train)
print(f"Picked {search.best_params_}, with {search.best_score_:.1%} in cross-validation.")
plots.topology_scores(search).figure.savefig("films.png")

save(search.best_estimator_, "films.npz")
print(f"The saved model is right on {load('films.npz').score(test, liked_test):.1%} of {len(test)} new films.")
