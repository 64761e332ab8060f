"""Tells a person when a Delivery needs them, pauses or ends.

The process that drives a Delivery puts a message into the outbox (`notifier.py`). Another process sends it
(`sender.py`), so a slow or broken notifier delays nothing, and `jumar run` can exit at once.
"""
