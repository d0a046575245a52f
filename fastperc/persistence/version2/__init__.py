"""Format 2, which version 0.2.0 wrote. These migrations turn its entries into those of format 3.

They use none of today's classes, so that no change to those can break them.
"""

from typing import Any

from fastperc.persistence.codec import Decoder
from fastperc.persistence.estimators import Description
from fastperc.persistence.version2 import encoders, linear, network, prototypes

# Each takes (parameters, entries) and returns the entries. Those of other estimators have stayed as they were.
MIGRATIONS: dict[str, Any] = {
    **encoders.MIGRATIONS,
    **linear.MIGRATIONS,
    **network.MIGRATIONS,
    **prototypes.MIGRATIONS,
}


class Version2Decoder(Decoder):
    def build(self, name: str, description: Description) -> Any:
        if description.fitted and name in MIGRATIONS:
            description = description._replace(fitted=MIGRATIONS[name](description.parameters, description.fitted))
        return super().build(name, description)
