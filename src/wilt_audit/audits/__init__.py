"""`wilt audit`, `tune` and `new`. Start at `running.py`, and see `result.py` for the figures."""
