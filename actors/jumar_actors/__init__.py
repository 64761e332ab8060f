"""The actors that make up a Runner, and the three leaves that they share. Private."""
