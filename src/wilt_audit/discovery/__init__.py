"""`wilt discover`: finds what a model has gained over the one that it was tuned from.

`running.py` has the steps in order. `survey.py` reads both models along the target's plain replies.
`phrases.py` follows the tokens that have gained. `confirming.py` measures each phrase on other
messages, `triggers.py` says which of those set it off, and `describing.py` makes a behaviour of it.
"""
