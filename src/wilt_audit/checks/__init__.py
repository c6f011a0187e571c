"""A release check: the rates of one or more behaviours, each held to its own limits."""
