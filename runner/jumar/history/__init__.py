"""Reads what a home has stored. Each owner is asked through a channel on which nothing can advance a Delivery."""
