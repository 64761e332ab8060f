"""OpenTelemetry, behind the one-way port. Nothing of it is imported until someone asks for it."""
