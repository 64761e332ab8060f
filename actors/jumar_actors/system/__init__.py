"""Child processes, their environment, and their end."""
