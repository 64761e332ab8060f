"""Custody: savepoints, scope, restore, the preserved result and its publication."""
