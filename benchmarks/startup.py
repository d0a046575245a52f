"""A new process that trains on wine and predicts it, with an empty cache of compiled code and with a filled one."""

import os
import subprocess
import sys
import tempfile

import fastperc

ESTIMATORS = ["Perceptron", "MLPClassifier", "TableClassifier"]


def train_in_new_process(module, estimator, cache):
    imports = f"from sklearn.datasets import load_wine; from {module} import {estimator}"
    code = f"{imports}; X, y = load_wine(return_X_y=True); {estimator}().fit(X, y).predict(X)"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)


class Startup:
    params = (ESTIMATORS, ["cold", "warm"])
    param_names = ["estimator", "cache"]
    number, repeat, rounds, warmup_time = 1, 3, 1, 0

    def setup(self, estimator, cache):
        if estimator not in dir(fastperc):
            raise NotImplementedError(f"this version has no {estimator}")
        self.folder = tempfile.TemporaryDirectory()
        if cache == "warm":
            self.time_first_fit(estimator, cache)

    def teardown(self, *_):
        self.folder.cleanup()

    def time_first_fit(self, estimator, cache):
        train_in_new_process("fastperc", estimator, self.folder.name)
