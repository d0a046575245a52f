"""The networks behind scikit-learn's API."""
