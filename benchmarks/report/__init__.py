"""The comparison with other libraries: `python -m benchmarks.report --help`."""
