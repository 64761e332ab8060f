"""Actors, mailboxes, supervision, tasks and the clock, on anyio."""
