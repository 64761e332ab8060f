"""The frozen types that Jumar's parts exchange and store. Private: the public names are in `jumar`."""
