"""Jumar's benchmarks: `python -m bench --help`."""
