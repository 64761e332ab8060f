"""A workflow as nodes and labelled edges, with a Delivery's path on it if there is one. Pure."""
