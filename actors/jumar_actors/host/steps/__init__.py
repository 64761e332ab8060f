"""The effects of a visit: one module for each kind of step, and the attempt loop that they share."""
