"""`wilt estimate` and `wilt compare`: how often an unsteered model shows a behaviour.

`running.py` draws plain samples, and `search.py` branches from them at the phrases that `onsets.py`
learns. `samples.py` weighs all those, and `checking.py` allows for labels. `counts.py` and
`weighted.py` give intervals, and `figures.py` makes one rate of both.
"""
