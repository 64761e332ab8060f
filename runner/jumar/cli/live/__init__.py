"""The live view on a terminal. It alone imports Rich."""
