"""The operations on a home."""
