"""YAML 1.2 as values that know their lines, and the problems found in them. It knows nothing of workflows."""
