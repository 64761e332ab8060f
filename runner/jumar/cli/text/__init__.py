"""What is printed for a person to read."""
