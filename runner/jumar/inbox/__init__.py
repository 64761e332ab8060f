"""Answers, recovery orders and cancellations."""
