"""Turns an admitted activation into a plan. It has no state and no effects."""
