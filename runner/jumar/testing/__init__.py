"""Runs a package's cases."""
