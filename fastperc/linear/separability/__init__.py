"""Whether a hyperplane separates two classes, with a proof either way."""
