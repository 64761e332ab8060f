"""Jumar's own providers of Executions. The Work Core imports none of them."""
