"""Reads the values of a workflow file into the structs of a Snapshot, and checks each value as it goes."""
