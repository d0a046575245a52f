"""The groups of rows whose means the report states, each with what differs between the sides."""

from benchmarks.scoreboard.row import Topic

PERCEPTRON = Topic(
    "Perceptron, two classes",
    "Ten epochs on dense rows, a tenth of the labels wrong. fastperc also rescales and averages; its peers do neither. "
    "mlpack runs in float64 and reads the rows in order.",
)
CLASSES = Topic("Perceptron, many classes", "Ten epochs. Both sides train each class against the rest.")
JOINT = Topic(
    "Perceptron, joint model",
    "Ten epochs. This is not like for like: fastperc's default trains all classes in one model, which is less work "
    "than scikit-learn's one model for each class.",
)
MARGIN = Topic(
    "Widest margin",
    "The hinge loss with `C=1`, each class against the rest. LIBLINEAR also penalises the intercept, and stops after "
    "its default of 1,000 passes.",
)
DESCENT = Topic("Logistic regression", "A penalty of 1. Each side stops by its default tolerance.")
SEPARABILITY = Topic(
    "Separability",
    "`check_separability` includes the check of its proof. `scipy.optimize.linprog` (HiGHS) solves the dual problem "
    "without presolve, which is its fastest form.",
)
RPROP_EPOCH = Topic(
    "An epoch of Rprop",
    "Whole `fit`, tanh and cross-entropy. Two classes have one output in every library. JAX is jitted beforehand.",
)
ADAM_EPOCH = Topic(
    "An epoch of Adam",
    "Whole `fit` in shuffled batches of 128, relu and cross-entropy. PyTorch has fused Adam. JAX scans over all "
    "batches in one call, jitted beforehand.",
)
RPROP_DEFAULT = Topic(
    "A network's default fit",
    "The Rprop networks against scikit-learn's MLP, with 64 hidden units on both sides and otherwise defaults, on "
    "standardised columns and targets. Scores are accuracy or R² on a held-out quarter.",
)
MLP_DEFAULT = Topic(
    "The default MLP",
    "`MLPClassifier` and `MLPRegressor` on the public tables of 2,000 rows or more, standardised. Every library has "
    "its own defaults, the sizes of its model included. Scores are accuracy or R² on a held-out quarter.",
)
RAW_TABLE = Topic(
    "From a raw table",
    "`TableEncoder` and `RpropClassifier` against the equivalent `ColumnTransformer` and scikit-learn's MLP of as many "
    "units. Scores are accuracy on a held-out quarter.",
)
LAYERS = Topic(
    "An epoch of convolutional and recurrent networks",
    "Whole `fit` with Adam in shuffled batches of 128, float32. Only fastperc's time includes rescaling, clipping the "
    "gradient and a last pass for `loss_`. PyTorch has channels last and fused Adam; JAX is jitted beforehand.",
)
ROUNDED_LAYERS = Topic(
    "The same in bfloat16",
    'With `precision="bfloat16"`. This is not like for like: the peers multiply in float32.',
)
