"""Managed Agent Invocation: the journal of attempts, native sessions, credentials and structured completion."""
