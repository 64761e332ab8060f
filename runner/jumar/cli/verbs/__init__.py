"""One module for each verb, with a `main` that takes the parsed arguments and gives the exit code."""
