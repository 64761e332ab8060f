"""The live view on a terminal. It alone imports Rich, and `board` does not."""
