"""Checks that need a whole workflow: its graph, its branches, and what deserves a warning."""
