"""The sandbox round an agent's program or a command. docs/reference/trust.md says what it prevents."""
