"""The prototype models of format 1, whose attributes are the entries of format 2."""

MIGRATIONS = dict.fromkeys(
    ["CompetitiveLearning", "KohonenMap", "RBFClassifier", "RBFRegressor"], lambda _, attributes: attributes
)
