"""Mailboxes, supervision, durable writes and child processes, on anyio. It knows nothing of workflows."""
