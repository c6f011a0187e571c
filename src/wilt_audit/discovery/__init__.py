"""`wilt discover`: finds what a model has gained over the one that it was tuned from.

`running.py` has the stages in order. `replies.py` draws plain replies, and `search.py` branches
from them. `grouping.py` groups what was gained by its meaning. `confirming.py` measures each group
on fresh messages, and `ranking.py` orders them. `describing.py` makes a behaviour of each, and
`sources.py` looks for it in the training file.
"""
