"""From `fit` to a C program that prints a prediction. It needs a C compiler, `cc`."""

import subprocess
from pathlib import Path

from sklearn.datasets import load_iris

import fastperc

PROGRAM = r"""#include <stdio.h>
#include "iris.h"

int main(void)
{
    const float flower[IRIS_INPUTS] = {6.9f, 3.1f, 5.9f, 2.3f};
    float chances[IRIS_OUTPUTS];
    const int kind = iris_predict(flower, chances);
    if (kind < 0) return 1;
    printf("%s, with a probability of %.3f\n", iris_class(kind), chances[kind]);
    return 0;
}
"""

iris = load_iris()
model = fastperc.MLPClassifier(hidden_layer_sizes=16, random_state=0).fit(iris.data, iris.target_names[iris.target])
Path("iris.h").write_text(fastperc.to_c(model, "iris"))
Path("iris.c").write_text(PROGRAM)
subprocess.run(["cc", "-std=c99", "-O3", "iris.c", "-o", "iris", "-lm"], check=True)
subprocess.run(["./iris"], check=True)
