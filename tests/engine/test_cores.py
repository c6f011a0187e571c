from itertools import count

import pytest
import torch

from wilt_audit.engine import cores


@pytest.mark.parametrize(("free", "threads"), [(3.9, 3), (2.8, 3), (2.4, 2), (0.2, 1)])
def test_threads_are_fitted_to_the_free_cores_and_put_back(free, threads, monkeypatch):
    setting, clock, available = [3], count(), count(0, free)
    monkeypatch.setattr(torch, "get_num_threads", lambda: setting[-1])
    monkeypatch.setattr(torch, "set_num_threads", setting.append)
    monkeypatch.setattr(cores, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    monkeypatch.setattr(cores.Cores, "_available_seconds", lambda self: next(available))
    fitted = cores.Cores()
    fitted.fit()
    fitted.fit()
    assert setting[-1] == threads
    fitted.restore()
    assert setting[-1] == 3
