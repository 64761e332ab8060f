"""Deletes what has ended."""
