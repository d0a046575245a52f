"""The scoreboard. Each `cross` pairs models with calls and inputs, and names their peers and the check."""

from functools import partial

import numpy as np
from sklearn import cluster, linear_model, neural_network, preprocessing, svm
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastperc
from benchmarks.encoding import column_transformer
from benchmarks.peers import linear, network, prediction, prototypes
from benchmarks.peers.tables import lightgbm
from benchmarks.scoreboard import boltzmann, checks, exported, limits, loops, series, serving, tables, topics
from benchmarks.scoreboard import layered as layered_rows
from benchmarks.scoreboard.checks import ROUGH_SCORE, SAME, SCORE
from benchmarks.scoreboard.inputs import (
    census,
    clusters,
    gradients,
    hashed_sms,
    layered,
    planes,
    raw_table,
    table,
    uniform_csr,
    wavy,
    words,
)
from benchmarks.scoreboard.row import Entrant, Model, Row, cross, peer

SAME_WEIGHTS = [Entrant("scikit-learn", prediction.scikit_learn), Entrant("ONNX Runtime", prediction.onnx_runtime)]


def predictions(models, calls, inputs, **more):
    return cross(models, calls, inputs, SAME_WEIGHTS, SAME, limit=limits.prediction, **more)


def encoded(estimator):
    name = f"ColumnTransformer, {type(estimator).__name__}"
    return peer(lambda job: make_pipeline(column_transformer(job.X), clone(estimator)), name)


SMALL, SMALL_10 = planes(5_000, 20, dtype="float64"), planes(5_000, 20, 10, "float64")
TALL, TALL_64 = planes(100_000, 32), planes(100_000, 50, dtype="float64")
WIDE_10, MANY = planes(10_000, 784, 10), planes(20_000, 64, 100)
TEXT, TEXT_20 = words(20_000, 65_536), words(20_000, 65_536, 20)
SMS, SPAM, DIGITS, LETTER, SOIL = map(table, ["sms_spam", "spambase", "pendigits", "letter", "satimage"])
RAW_SPAM, RAW_DIGITS, RAW_PIXELS = (table(name, scaled=False) for name in ["spambase", "pendigits", "mnist_5k"])
SMS_32 = table("sms_spam", "float32")
CURVE, CURVE_32 = wavy(5_000, 8, "float64"), wavy(50_000, 16)
BLOBS, BLOBS_32 = clusters(5_000, 40, "float64"), clusters(50_000, 16)


def _perceptron():
    ten = {"max_iter": 10, "n_iter_no_change": None}
    fixed = Model("Perceptron", "10 epochs", **ten)
    each_class = Model("Perceptron", "10 epochs, each class against the rest", multiclass="ovr", **ten)
    scikit = peer(linear_model.Perceptron(max_iter=10, tol=None), "scikit-learn")
    dense = [scikit, Entrant("mlpack", partial(linear.mlpack_perceptron, n_epochs=10))]
    numpy = Entrant("NumPy reference", partial(linear.reference_perceptron, n_epochs=10))
    streams = [peer(linear_model.Perceptron()), Entrant("river", partial(linear.River, name="Perceptron"))]
    patient = make_pipeline(preprocessing.StandardScaler(), linear_model.Perceptron(max_iter=3000, tol=None))
    default, on_dense = Model("Perceptron"), {"limit": limits.reads(10), "topic": topics.PERCEPTRON}
    return [
        *cross(fixed, "fit", [planes(10_000, 16)], [*dense, numpy], SCORE, **on_dense),
        *cross(
            fixed,
            "fit",
            [TALL, planes(100_000, 100)],
            dense,
            SCORE,
            slow=[planes(500_000, 128), planes(60_000, 784)],
            **on_dense,
        ),
        *cross(fixed, "fit", [SMALL, TALL_64, TALL.frame(), TEXT, uniform_csr(100_000, 262_144)], [scikit], SCORE),
        *cross(each_class, "fit", [SMALL_10, LETTER], [scikit], SCORE, slow=[WIDE_10, MANY], topic=topics.CLASSES),
        *cross(fixed, "fit", [SMALL_10, LETTER], [scikit], SCORE, slow=[WIDE_10, MANY], topic=topics.JOINT),
        *cross([fixed, each_class], "fit", [TEXT_20], [scikit], SCORE),
        *cross(default, "fit", [RAW_SPAM, table("banknote"), table("mushroom"), SMS, TALL], streams[:1], SCORE),
        *cross(default, "fit", [table("car", n_seeds=5), SOIL], streams[:1], SCORE),
        *cross(default, "fit", [table("sonar", n_seeds=5)], [peer(patient, "Perceptron, 3,000 epochs")], ROUGH_SCORE),
        *cross(
            default, "partial_fit", [SMALL.by(1), SMALL_10.by(1), TALL.by(1000), TEXT_20.by(100)], streams, ROUGH_SCORE
        ),
        *cross(default, "partial_fit", [hashed_sms(12).by(1), hashed_sms(20).by(1)], streams, ROUGH_SCORE),
        *predictions(
            fixed, "predict", [SMALL.by(1), TALL.by(1), TALL.by(100), TALL, TALL_64, TALL.frame(), TALL.frame().by(1)]
        ),
        *predictions(fixed, "predict", [SMALL_10, WIDE_10.by(1), WIDE_10, MANY, TEXT, TEXT_20, TEXT_20.by(1)]),
        *predictions(fixed, "decision_function", [SMALL, planes(5_000, 20, 10), WIDE_10, TEXT_20]),
        *predictions(fixed, "score", [SMALL]),
    ]


def _hyperplanes():
    ridge, margin = Model("LeastSquaresClassifier", alpha=1.0), Model("MaxMarginClassifier", C=1.0)
    descent = Model("GradientDescentClassifier", alpha=1.0)
    ridges = [peer(linear_model.RidgeClassifier()), peer(linear_model.RidgeClassifier(solver="lsqr"))]
    hinge = [peer(svm.LinearSVC(loss="hinge"))]
    lbfgs, newton, cholesky, liblinear = (
        peer(linear_model.LogisticRegression(solver=solver, max_iter=1000), f"LogisticRegression, {solver}")
        for solver in ["lbfgs", "newton-cg", "newton-cholesky", "liblinear"]
    )
    on_wide = [lbfgs, newton, peer(linear_model.LogisticRegression(tol=1e-5))]  # the last reaches our objective
    streams = [
        peer(linear_model.SGDClassifier(loss="log_loss")),
        Entrant("river", partial(linear.River, name="LogisticRegression")),
    ]
    to_margin, to_descent = {"topic": topics.MARGIN}, {"topic": topics.DESCENT}
    return [
        *cross(
            ridge,
            "fit",
            [SMALL, TALL, TALL_64, TALL.frame(), LETTER, RAW_SPAM, MANY, SMS, TEXT],
            ridges,
            checks.RIDGE,
            slow=[WIDE_10, TEXT_20],
        ),
        *cross(margin, "fit", [planes(100, 4, 3, "float64")], hinge, checks.HINGE, **to_margin),
        *cross(margin, "fit", [SMALL], [*hinge, peer(svm.SVC(kernel="linear"))], checks.HINGE, **to_margin),
        *cross(
            margin,
            "fit",
            [SPAM, SOIL, DIGITS, SMS, TEXT],
            hinge,
            checks.HINGE,
            slow=[hashed_sms(20), TEXT_20, LETTER, TALL],
            **to_margin,
        ),
        *cross(
            descent,
            "fit",
            [SMALL, TALL, TALL_64, SPAM, RAW_SPAM],
            [lbfgs, newton, cholesky, liblinear],
            checks.LOGISTIC,
            **to_descent,
        ),
        *cross(
            descent,
            "fit",
            [SMALL_10, SOIL],
            [lbfgs, newton, cholesky],
            checks.LOGISTIC,
            slow=[LETTER, RAW_DIGITS],
            **to_descent,
        ),
        *cross(descent, "fit", [planes(300, 2_000, dtype="float64")], on_wide, checks.LOGISTIC, **to_descent),
        *cross(descent, "fit", [SMS, TEXT], [lbfgs, newton, liblinear], checks.LOGISTIC, **to_descent),
        *cross(descent, "fit", [], [lbfgs, newton], checks.LOGISTIC, slow=[MANY, TEXT_20, RAW_PIXELS], **to_descent),
        *cross(
            descent,
            "partial_fit",
            [SMALL.by(1), SMALL_10.by(100), TALL.by(1000), table("mushroom").by(32), hashed_sms(20).by(1)],
            streams,
            ROUGH_SCORE,
        ),
        *predictions([ridge, margin, descent], "predict decision_function score", [SMALL_10]),
        *predictions([ridge, margin, descent], "predict", [TALL, TALL.by(1)]),
        *predictions(descent, "predict_proba", [SMALL.by(1), SMALL_10, TALL, MANY, TEXT]),
    ]


def _separability():
    ours = Entrant(
        "check_separability", lambda job: lambda: fastperc.check_separability(job.X, job.y, n_jobs=1).separable
    )
    dual = Entrant("linprog", lambda job: lambda: linear.dual_linprog_verdict(job.X, job.y))
    small, large = (
        [planes(*shape, 2, "float64", noise) for noise in (0, 0.1)] for shape in [(20_000, 20), (50_000, 50)]
    )
    return cross(ours, "call", [*small, table("sonar"), SPAM], [dual], SAME, slow=large, topic=topics.SEPARABILITY)


FRAMEWORKS = {"PyTorch": network.pytorch, "JAX": network.jax_optax}


def _epochs(name, n_epochs, shape, peers, dtype="float32", topic=None, **settings):
    """`shape` is the rows, then the units of each layer from the inputs to the classes. No side has much of a decay."""
    hidden, limit = shape[2:-1], limits.epochs(n_epochs, shape[2:-1])
    settings |= {"hidden_layer_sizes": hidden, "alpha": 1e-4, "max_iter": n_epochs, "n_iter_no_change": None}
    entrants = [
        Entrant(label, lambda job, train=train: train(job.X, job.y, hidden, n_epochs)) for label, train in peers.items()
    ]
    note = f"{n_epochs} epochs" + " in bfloat16" * ("precision" in settings)
    model, quick = Model(name, note, **settings), shape[0] * sum(shape[1:]) < 4e6
    return Row(
        model,
        "fit",
        layered(shape, dtype),
        entrants,
        ROUGH_SCORE,
        None if "precision" in settings else limit,
        topic,
        quick,
    )


def _rprop_epochs(shape, peers=FRAMEWORKS, **more):
    return _epochs("RpropClassifier", 30, shape, peers, activation="tanh", **more)


def _adam_epochs(shape):
    peers = {label: partial(train, activation="relu", batch_size=128) for label, train in FRAMEWORKS.items()}
    return _epochs("MLPClassifier", 5, shape, peers, topic=topics.ADAM_EPOCH, solver="adam", batch_size=128)


SHAPES = [(4_600, 57, 64, 2), (20_000, 16, 64, 26), (100_000, 30, 48, 3), (10_000, 784, 128, 10)]
RPROP_EPOCHS = [_rprop_epochs(shape, topic=topics.RPROP_EPOCH) for shape in SHAPES]


def _steps(job):
    optimiser = fastperc.Rprop(np.zeros(job.X.shape[1], np.float32))
    return lambda: [optimiser.step(gradient) for gradient in job.X]


def _network_epochs():
    others = FRAMEWORKS | {"NumPy reference": network.numpy_reference, "OpenCV": network.opencv, "FANN": network.fann}
    torch = [
        Entrant("PyTorch", lambda job: network.pytorch_steps(job.X, foreach=False)),
        Entrant("PyTorch, foreach", lambda job: network.pytorch_steps(job.X, foreach=True)),
    ]
    return [
        *RPROP_EPOCHS,
        *(_rprop_epochs(shape, others) for shape in [(200, 8, 16, 2), (2_000, 32, 64, 5)]),
        *map(
            _rprop_epochs,
            [(20_000, 32, 64, 48, 32, 5), (10_000, 64, 512, 10), (10_000, 128, 4, 3), (20_000, 32, 17, 3)],
        ),
        _rprop_epochs(SHAPES[1], dtype="float64"),
        _rprop_epochs(SHAPES[3], {"PyTorch, autocast": partial(network.pytorch, autocast=True)}, precision="bfloat16"),
        *map(_adam_epochs, [(20_000, 16, 64, 26), (20_000, 57, 64, 2), (20_000, 32, 64, 64, 5)]),
        *map(_adam_epochs, [(20_000, 64, 256, 256, 10), (10_000, 784, 128, 10)]),
        Row(Entrant("Rprop", _steps), "step", gradients(1_000_000), torch),
    ]


def _of_64_units(kind):
    return [peer(getattr(neural_network, f"MLP{kind}")(hidden_layer_sizes=(64,)), "scikit-learn")]


def _default_fits(kind, small, large):
    """On public tables under and over 2,000 rows, by name. The quick mode takes the first of each."""
    rprop, mlp = Model(f"Rprop{kind}"), Model(f"MLP{kind}")
    trees = peer(lambda _: lightgbm(kind == "Classifier"), "LightGBM")
    defaults = [peer(getattr(neural_network, f"MLP{kind}")(), "scikit-learn"), trees]
    double = [*(table(name, n_seeds=3) for name in small.split()), *map(table, large.split())]
    single = [table(name, "float32") for name in large.split()]
    return [
        *cross(rprop, "fit", double[:1], _of_64_units(kind), SCORE, slow=double[1:], topic=topics.RPROP_DEFAULT),
        *cross(mlp, "fit", single[:1], defaults, SCORE, slow=single[1:], topic=topics.MLP_DEFAULT),
        *cross(mlp, "fit", double[:1], defaults, SCORE),
    ]


def _network_training():
    small, large = "sonar ionosphere banknote german_credit car", "satimage mushroom spambase adult letter pendigits"
    rprop, mlp, regressor = (
        Model(name, "64 units", hidden_layer_sizes=(64,))
        for name in ("RpropClassifier", "MLPClassifier", "MLPRegressor")
    )
    streams = [SMALL.by(1), SMALL_10.by(100), TALL.by(1000), SMS_32.by(32)]
    return [
        *_default_fits("Classifier", small, f"{large} mnist_5k"),
        *_default_fits("Regressor", "concrete", "kin8nm california_housing"),
        *cross([rprop, mlp], "fit", [], _of_64_units("Classifier"), SCORE, slow=[SMS_32]),
        *cross(mlp, "partial_fit", streams[1:], _of_64_units("Classifier"), ROUGH_SCORE),
        *cross(mlp, "partial_fit", streams[:1], [*_of_64_units("Classifier"), *layered_rows.STEPPING], ROUGH_SCORE),
        *cross(
            regressor, "partial_fit", [CURVE.by(1)], [*_of_64_units("Regressor"), *layered_rows.STEPPING], ROUGH_SCORE
        ),
        *cross(regressor, "partial_fit", [CURVE_32.by(100)], _of_64_units("Regressor"), ROUGH_SCORE),
    ]


def _network_predictions():
    def both(kind, n_units):
        settings = {"hidden_layer_sizes": (n_units,), "alpha": 1.0, "max_iter": 10}
        return [Model(f"{family}{kind}", f"{n_units} units", **settings) for family in ("Rprop", "MLP")]

    classifiers, regressors = both("Classifier", 64), both("Regressor", 64)
    return [
        *predictions(classifiers, "predict_proba", [TALL.by(1), TALL.by(100), TALL, TALL.frame()]),
        *predictions(classifiers, "predict_proba", [MANY, SMALL_10, SMS_32]),
        *predictions(both("Classifier", 128), "predict_proba", [WIDE_10.by(1), WIDE_10]),
        *predictions(classifiers, "predict score predict_log_proba hidden_outputs", [SMALL_10]),
        *predictions(regressors, "predict", [CURVE, CURVE_32, CURVE_32.by(1)]),
        *predictions(regressors, "score hidden_outputs", [CURVE]),
        *cross(classifiers, "jacobian", [SMALL_10], layered_rows.AUTOGRAD, SAME),
        *cross(regressors, "jacobian", [CURVE_32.by(1), CURVE_32], layered_rows.AUTOGRAD, SAME),
    ]


def _around_networks():
    search = Model("TopologySearch", estimator=Model("RpropClassifier"), max_layers=1, max_units=16)
    grid = GridSearchCV(neural_network.MLPClassifier(solver="lbfgs"), {"hidden_layer_sizes": [(), 2, 4, 8, 16]})
    pipeline = Model("RpropClassifier", "after TableEncoder", encoded=True)
    by_hand = [encoded(neural_network.MLPClassifier((64,)))]
    raw = [raw_table("car"), raw_table("mushroom"), raw_table("fandango", 10)]
    return [
        *cross(search, "fit", [planes(500, 10, 3, "float64")], [peer(grid, "GridSearchCV, L-BFGS")], ROUGH_SCORE),
        *predictions(search, "predict predict_proba score", [SMALL]),
        *cross(pipeline, "fit", raw[:1], by_hand, SCORE, slow=raw[1:], topic=topics.RAW_TABLE),
        *cross(pipeline, "predict", [census(10_000), census(10_000).by(1)], by_hand, checks.LABELS),
    ]


def _prototypes():
    def k_means(n_units):
        return [peer(kind(n_units), kind.__name__) for kind in (cluster.MiniBatchKMeans, cluster.KMeans)]

    def kernel_machines(machine, ridge):
        return [
            peer(machine),
            peer(make_pipeline(Nystroem(n_components=300), ridge(np.logspace(-6, 0, 7))), "Nystroem, ridge"),
        ]

    few = Model("CompetitiveLearning", "10 units", n_units=10)
    some = Model("CompetitiveLearning", "26 units", n_units=26)
    som = Model("KohonenMap", "20 x 20, 5 epochs", shape=(20, 20), max_iter=5)
    minisom = [Entrant("MiniSom", prototypes.minisom)]
    classifier, regressor = Model("RBFClassifier"), Model("RBFRegressor")
    return [
        *cross(
            few, "fit", [table("pendigits", n_seeds=5), clusters(2_000, 8, "float64", 5)], k_means(10), checks.INERTIA
        ),
        *cross(
            some,
            "fit",
            [table("letter", n_seeds=5)],
            k_means(26),
            checks.INERTIA,
            slow=[clusters(200_000, 32, n_seeds=2)],
        ),
        *cross(some, "partial_fit", [BLOBS.by(1), BLOBS_32.by(1000)], k_means(26)[:1], checks.INERTIA),
        *predictions(few, "predict", [BLOBS, BLOBS_32, WIDE_10]),
        *predictions([some, som], "predict transform", [BLOBS, BLOBS_32, BLOBS_32.by(1)]),
        *predictions([some, som], "score quantization_error", [BLOBS]),
        *cross(som, "fit", [BLOBS], minisom, checks.QUANTIZATION, slow=[clusters(5_000, 40)]),
        *cross(som, "winner", [BLOBS.by(1), BLOBS.by(1000)], minisom, SAME),
        *cross(som, "topographic_error distance_map", [BLOBS], minisom, SAME),
        *cross(
            classifier,
            "fit",
            [planes(500, 10, 3, "float64"), DIGITS, SOIL],
            kernel_machines(svm.SVC(), linear_model.RidgeClassifierCV),
            SCORE,
            slow=[table("letter", "float32")],
        ),
        *cross(
            regressor,
            "fit",
            [CURVE, table("concrete")],
            kernel_machines(svm.SVR(), linear_model.RidgeCV),
            SCORE,
            slow=[table("kin8nm")],
        ),
        *predictions(classifier, "predict", [SMALL_10, planes(20_000, 16, 10), planes(20_000, 16, 10).by(1)]),
        *predictions(classifier, "decision_function score", [SMALL_10]),
        *predictions(regressor, "predict", [CURVE, CURVE_32, CURVE_32.by(1)]),
        *predictions(regressor, "score", [CURVE]),
    ]


def _encoders():
    encoder, by_hand = Model("TableEncoder"), [peer(lambda job: column_transformer(job.X), "ColumnTransformer")]
    logs = make_pipeline(
        preprocessing.FunctionTransformer(np.log1p, np.expm1, check_inverse=False), preprocessing.MinMaxScaler()
    )
    bins = preprocessing.KBinsDiscretizer(10, encode="onehot-dense", dtype=np.float32)
    numbers = census(100_000, numbers_only=True)
    rows = [
        *cross(
            encoder,
            "fit_transform",
            [census(10_000), raw_table("adult")],
            by_hand,
            checks.ENCODING,
            slow=[census(300_000)],
        ),
        *cross(encoder, "transform", [census(10_000)], by_hand, checks.ENCODING),
        *cross(encoder, "transform", [census(10_000).by(1)], by_hand, None),
    ]
    for name, other in (
        ("LogScaler", peer(logs, "log1p, MinMaxScaler")),
        ("ThermometerEncoder", peer(bins, "KBinsDiscretizer")),
    ):
        rows += cross(Model(name), "fit_transform transform", [numbers], [other], checks.ENCODING)
        rows += cross(Model(name), "transform", [numbers.by(1)], [other], None)
        rows += cross(Model(name), "inverse_transform", [numbers], [other], checks.RESTORED)
    return rows


_LINEAR = _perceptron, _hyperplanes, _separability
_NETWORKS = _network_epochs, _network_training, _network_predictions, _around_networks
_PARTS = *_LINEAR, *_NETWORKS, layered_rows.rows, _prototypes, boltzmann.rows, _encoders, tables.rows, serving.rows
ROWS = [row for part in (*_PARTS, series.rows, loops.rows, exported.dense_rows) for row in part()]

# Fits that are timed against themselves, on more threads.
THREADED = [
    *RPROP_EPOCHS,
    *layered_rows.EPOCH_ROWS[:4],
    *(Row(Model("MLPClassifier"), "fit", layered((n_rows, 64, 128, 10))) for n_rows in (50_000, 800_000)),
    *(
        Row(Model(name), "fit", planes(500_000, 128))
        for name in ["Perceptron", "LeastSquaresClassifier", "GradientDescentClassifier"]
    ),
    *(Row(Model(name), "fit", planes(100_000, 32, 8)) for name in ["Perceptron", "RBFClassifier"]),
    Row(Model("Perceptron", "each class against the rest", multiclass="ovr"), "fit", planes(100_000, 32, 8)),
    Row(Model("MaxMarginClassifier"), "fit", TALL_64),
    *(Row(Model(name), "fit", clusters(200_000, 32)) for name in ["CompetitiveLearning", "KohonenMap"]),
    Row(Model("KohonenMap", "20 x 20", shape=(20, 20)), "fit", clusters(60_000, 100)),
    Row(Model("MLPClassifier", "128 units", hidden_layer_sizes=128), "fit", layered((40_000, 500, 128, 8))),
    Row(Model("Perceptron"), "fit", layered((40_000, 500, 128, 8))),
    boltzmann.THREADED,
    *tables.THREADED,
    *(Row(Model(name), "fit", planes(1_000_000, 32, 8)) for name in ["Perceptron", "RBFClassifier"]),
    *(Row(Model(name), "fit", planes(2_000_000, 32)) for name in ["GradientDescentClassifier", "MaxMarginClassifier"]),
    Row(Model("CompetitiveLearning"), "fit", clusters(2_000_000, 32)),
]
