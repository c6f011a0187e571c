"""`wilt estimate` and `wilt compare`: how often an unsteered model shows a behaviour.

`running.py` decides what to draw, and `samplers.py` draws it. `samples.py` reads and weighs the
samples, `counts.py` and `weighted.py` give intervals, and `figures.py` makes one rate of both.
"""
