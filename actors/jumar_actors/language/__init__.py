"""The pure parts of the workflow language: texts, types, globs and durations."""
