"""Reads what users write: workflow packages, scripts of replies, and cases."""
