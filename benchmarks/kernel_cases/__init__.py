"""Every kernel that computes, with its NumPy twin and a maker of arguments.

`tests/kernels/test_twins.py` compares the two, and `benchmarks/kernels.py` times them. asv also runs this against older
commits, so fastperc is only imported inside the makers.
"""

from benchmarks.kernel_cases import boltzmann, data, layers, linear, network, perceptron, prototypes
from benchmarks.kernel_cases.case import Case

CASES = [
    each
    for topic in (data, perceptron, linear, layers, network, prototypes, boltzmann)
    for each in vars(topic).values()
    if isinstance(each, Case)
]
CASES += [*layers.IN_TILES, *layers.FOR_ONE_ROW, *network.ACTIVATIONS, *network.LOSSES]

COMPUTE_NOTHING = {
    "network.layers.branches.unchanged": "its body is empty: a fork shares the values below it",
}
