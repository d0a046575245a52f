"""The RBF networks of format 2."""

from typing import Any

MIGRATIONS: dict[str, Any] = {}
