"""Format 1, which held each estimator's attributes as they were named in version 0.1.0.

These migrations turn them into the entries of format 2. They know that version's names and padding by heart, and
use none of today's classes, so that no change to those can break them.
"""

from typing import Any

from fastperc.persistence.estimators import Description
from fastperc.persistence.version1 import encoders, linear, network, perceptron, prototypes
from fastperc.persistence.version2 import Version2Decoder

# Each takes (parameters, attributes), the latter without the underscores around their names, and returns the entries.
MIGRATIONS: dict[str, Any] = {
    **encoders.MIGRATIONS,
    **linear.MIGRATIONS,
    **network.MIGRATIONS,
    **perceptron.MIGRATIONS,
    **prototypes.MIGRATIONS,
    "Pipeline": None,
}


class Version1Decoder(Version2Decoder):
    def decode(self, node: Any) -> Any:
        match node:
            case {"record": [str(name), dict(fields)]}:
                return {"record": name, **self.named(fields)}
            case {"estimator": [str(name), dict(parameters), dict(state)]} if name in MIGRATIONS:
                return self.build(name, _migrated(name, self.named(parameters), self.named(state)))
        return super().decode(node)


def _migrated(name: str, parameters: dict[str, Any], state: dict[str, Any]) -> Description:
    output = state.pop("_sklearn_output_config", {})
    attributes = {key.strip("_"): value for key, value in state.items()}
    return Description(parameters, attributes and MIGRATIONS[name](parameters, attributes), output, {})
