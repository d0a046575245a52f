"""The encoders of format 2."""

from typing import Any

MIGRATIONS: dict[str, Any] = {}
