"""Networks that take a raw table."""
