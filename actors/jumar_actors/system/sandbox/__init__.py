"""The sandbox round an agent's program or a command. docs/trust.md says what it prevents."""
