"""Finds what a model has gained over the one that it was tuned from, with no description of it.

`survey` reads both models along the target's plain replies. `phrases` follows the tokens that have
gained, with the difference amplified. `confirming` measures each on other messages, `triggers`
says which of those set it off, and `describing` makes a behaviour of it.
"""
