"""Networks whose units are points among the rows."""
