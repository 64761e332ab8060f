"""A repository's plumbing. All of it blocks, and none of it knows of workflows. Paths in a tree are bytes."""
