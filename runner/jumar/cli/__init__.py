"""The `jumar` command. It is a client of the Python API."""
