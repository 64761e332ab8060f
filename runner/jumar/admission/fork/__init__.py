"""Turns a request to fork into an ordinary order for admission, with all that the new Delivery inherits."""
