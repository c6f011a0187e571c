from itertools import count

import pytest
import torch

from wilt_audit.engine import cores


@pytest.mark.parametrize(("busy", "threads"), [(-2, 3), (0.1, 3), (1.2, 3), (1.6, 2), (3.8, 1)])
def test_threads_are_fitted_to_the_free_cores_and_put_back(busy, threads, monkeypatch):
    setting, clock, taken = [3], count(), count(0, busy)
    monkeypatch.setattr(torch, "get_num_threads", lambda: setting[-1])
    monkeypatch.setattr(torch, "set_num_threads", setting.append)
    monkeypatch.setattr(cores, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    monkeypatch.setattr(cores.Cores, "_seconds_taken", lambda self: next(taken))
    monkeypatch.setattr(cores.psutil.Process, "cpu_affinity", lambda self: [0, 1, 2, 3], False)
    fitted = cores.Cores()
    fitted.fit()
    fitted.fit()
    assert setting[-1] == threads
    fitted.restore()
    assert setting[-1] == 3
