"""Networks: a list of layers over one flat array of parameters, the ways to train it, and the estimators."""
