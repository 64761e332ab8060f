"""Jumar."""
