"""One module for each channel, named CALLER_RECEIVER.

Each has a base class for its messages and a protocol for its send end. The type checker holds a caller to the
protocol, and the receiving actor refuses a message that is not of the base class.
"""
